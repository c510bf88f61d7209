// AITER's tables of gemms and expert layers, tuned or not, the configs of its Triton gemms, and the shapes
// that its log finds no config for.

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "db/formats/calls/call_fields.hpp"
#include "db/formats/calls/gemm_collector.hpp"
#include "db/formats/file_format.hpp"
#include "db/formats/io/json_text.hpp"
#include "db/formats/io/line_reader.hpp"

namespace tiletune {
namespace {

const HeaderColumns kAiterColumns{{"M", "N", "K"}, {"token", "model_dim", "inter_dim", "expert", "topk"}};
constexpr std::string_view kShapeMark = "shape is ";
constexpr std::string_view kMissMark = "not found tuned config in";

bool names(std::string_view table, std::string_view part) {
  return lower_case(table).find(part) != std::string::npos;
}

// Where a table gives no output type, AITER tunes for bf16.
GemmProblem linear_layer(DataType a_type, DataType b_type, Scales scales) {
  return {.a_type = a_type, .b_type = b_type, .out_type = DataType::bf16, .trans_b = true, .scales = scales};
}

// The columns say the types of some tables, and only the table's name those of the others.
GemmProblem types_of_row(const CallFields& fields, std::string_view table) {
  if (fields.is_set("bpreshuffle") || names(table, "preshuffle"))
    throw NotTaken("weights in AITER's shuffled layout");
  if (fields.has("dtype")) {
    if (fields.is_set("scaleAB")) throw NotTaken("scales whose kind the row does not give");
    const DataType type = torch_type(fields.text("dtype"));
    GemmProblem gemm = linear_layer(type, type, Scales::tensor);
    gemm.out_type = torch_type(fields.text("outdtype", fields.text("otype", fields.text("dtype"))));
    gemm.epilogue.bias = fields.is_set("bias");
    return gemm;
  }
  if (names(table, "a4w4") || names(table, "mxscale")) throw NotTaken("MX block scales");
  if (names(table, "a8w8_blockscale")) return linear_layer(DataType::fp8, DataType::fp8, Scales::block);
  if (fields.has("q_dtype_w")) {
    const DataType type = torch_type(fields.text("q_dtype_w"));
    return linear_layer(type, type, Scales::row);
  }
  if (names(table, "a8w8") && fields.has("B")) return linear_layer(DataType::i8, DataType::i8, Scales::row);
  if (names(table, "a8w8")) throw NotTaken("8-bit inputs whose type the row does not give in q_dtype_w");
  if (names(table, "bf16")) return linear_layer(DataType::bf16, DataType::bf16, Scales::tensor);
  throw InputError(
      fmt::format("neither the columns nor the name {} give a type. If this is one of AITER's tables, say "
                  "which: --aiter-table bf16, a8w8 or a8w8_blockscale",
                  excerpt(table)));
}

GemmProblem gemm_of_shape(const CallFields& fields, std::string_view table) {
  GemmProblem gemm = types_of_row(fields, table);
  gemm.g = fields.size("B", "1");
  gemm.m = fields.size("M");
  gemm.n = fields.size("N");
  gemm.k = fields.size("K");
  return gemm;
}

Scales scales_of_experts(std::string_view kind, DataType type) {
  if (same_letters(kind, "QuantType.No") && size_of(type) > 1) return Scales::tensor;
  if (same_letters(kind, "QuantType.per_Tensor") && is_fp8(type)) return Scales::tensor;
  if (same_letters(kind, "QuantType.per_Token")) return Scales::row;
  if (same_letters(kind, "QuantType.per_1x128") || same_letters(kind, "QuantType.per_128x128"))
    return Scales::block;
  throw NotTaken(fmt::format("the quantization {} of {}", excerpt(kind), to_string(type)));
}

Activation activation_of_experts(std::string_view name) {
  if (same_letters(name, "ActivationType.Silu")) return Activation::silu;
  if (same_letters(name, "ActivationType.Gelu")) return Activation::gelu;
  throw NotTaken("the activation " + excerpt(name));
}

// A layer of experts is two grouped gemms, with a row for each token and chosen expert.
std::vector<GemmProblem> gemms_of_experts(const CallFields& fields) {
  const DataType type = torch_type(fields.text("q_dtype_a"));
  GemmProblem down = linear_layer(type, torch_type(fields.text("q_dtype_w")),
                                  scales_of_experts(fields.text("q_type"), type));
  down.out_type = torch_type(fields.text("dtype"));
  down.groups = fields.size("expert");
  down.m = down.is_grouped() ? fields.size("token") * fields.size("topk") : 0;
  down.n = fields.size("model_dim");
  down.k = fields.size("inter_dim");
  GemmProblem up = down;
  up.epilogue = {.activation = activation_of_experts(fields.text("act_type")),
                 .gated = fields.is_set("use_g1u1")};
  up.n = down.k * (up.epilogue.gated ? 2 : 1);
  up.k = down.n;
  return {up, down};
}

void read_aiter_table(const Input& input, const ProblemFileOptions& options, Workload& workload) {
  const std::string table = options.aiter_table.empty()
                                ? std::filesystem::path(input.name).filename().string()
                                : options.aiter_table;
  GemmCollector collector(input, options, workload);
  for_each_row(input, kAiterColumns, [&](int64_t line, const CallFields& fields) {
    collector.add(line, 1, [&] {
      return fields.has("token") ? gemms_of_experts(fields) : std::vector{gemm_of_shape(fields, table)};
    });
  });
  collector.finish();
}

bool is_triton_config(const Input& input) {
  const LineReader lines(input);
  const std::string_view head = json_head(lines.head());
  const std::string_view key = head.starts_with('{') ? trimmed(head.substr(1)) : "";
  return key.starts_with("\"M_LEQ_") || key.starts_with("\"M_GEQ_") || key.starts_with("\"any\"");
}

// The name is [ARCH-]FAMILY-N=n-K=k.json, and each key bounds the M that its config is for.
void read_triton_config(const Input& input, const ProblemFileOptions& options, Workload& workload) {
  const std::string name = std::filesystem::path(input.name).filename().string();
  const size_t n = name.find("-N=");
  const size_t k = name.find("-K=", n);
  if (k == std::string::npos) {
    throw InputError(
        fmt::format("{}: only its name gives the sizes of one of AITER's Triton configs, as in "
                    "GEMM-A8W8_BLOCKSCALE-N=512-K=7168.json",
                    input.name));
  }
  const size_t start = name.starts_with("gfx") ? std::min(name.find('-') + 1, n) : 0;
  const std::string family = name.substr(start, n - start);
  const std::string text = LineReader(input).whole();
  const JsonText checked(text, input.name);
  const auto in_order = nlohmann::ordered_json::parse(text);
  GemmCollector collector(input, options, workload);
  auto place = checked.lines.begin();
  for (const auto& entry : in_order.items()) {
    collector.add((place++)->line, 1, [&] {
      // The other families have no single type, or are no plain gemm.
      if (options.aiter_table.empty() && !same_letters(family, "GEMM-A8W8_BLOCKSCALE"))
        throw NotTaken(
            fmt::format("the family {} (if it is a plain gemm, give --aiter-table)", excerpt(family)));
      if (!entry.key().starts_with("M_LEQ_") && !entry.key().starts_with("M_GEQ_"))
        throw NotTaken(fmt::format("the key {}, which gives no M", excerpt(entry.key())));
      CallFields fields;
      fields.set("M", entry.key().substr(entry.key().rfind('_') + 1));
      fields.set("N", name.substr(n + 3, k - n - 3));
      fields.set("K", name.substr(k + 3, name.find_first_of(". ", k) - k - 3));
      return std::vector{gemm_of_shape(fields, options.aiter_table.empty() ? family : options.aiter_table)};
    });
  }
  collector.finish();
}

// "shape is M:16, N:1536, K:7168 dtype='torch.bfloat16', not found tuned config in PATH, will use ..."
GemmProblem gemm_of_miss(std::string_view text) {
  const size_t miss = text.find(kMissMark);
  std::string pairs(text.substr(kShapeMark.size(), miss - kShapeMark.size()));
  std::ranges::replace(pairs, ',', ' ');
  std::erase(pairs, '\'');
  std::string_view table = text.substr(miss + kMissMark.size());
  table = trimmed(table.substr(0, table.find(',')));
  try {
    CallFields fields;
    for (const std::string_view pair : split_words(pairs)) {
      const size_t joint = pair.find_first_of(":=");
      fields.set(pair.substr(0, joint), joint == std::string_view::npos ? "" : pair.substr(joint + 1));
    }
    if (!table.ends_with(".csv")) throw NotTaken("the unknown table " + excerpt(table));
    return gemm_of_shape(fields, std::filesystem::path(table).filename().string());
  } catch (const InputError& error) {
    throw NotTaken(fmt::format("a damaged line ({})", error.what()));
  }
}

void read_aiter_log(const Input& input, const ProblemFileOptions& options, Workload& workload) {
  GemmCollector collector(input, options, workload);
  for_each_logged_call(input, {kShapeMark}, [&](int64_t line, int64_t count, std::string_view text) {
    if (text.find(kMissMark) != std::string_view::npos)
      collector.add(line, count, [&] { return std::vector{gemm_of_miss(text)}; });
  });
  collector.finish();
}

}  // namespace

FileFormat aiter_table_format() {
  return {.name = "aiter-table",
          .description = "one of AITER's tables",
          .recognize = [](const Input& input) { return has_header(input, kAiterColumns); },
          .evidence = Evidence::search,
          .read_problems = read_aiter_table};
}

FileFormat aiter_triton_format() {
  return {.name = "aiter-triton",
          .description = "a config of AITER's Triton gemms",
          .recognize = is_triton_config,
          .read_problems = read_triton_config};
}

FileFormat aiter_log_format() {
  return {.name = "aiter-log",
          .description = "AITER's log",
          .recognize = [](const Input& input) { return has_line_with(input, {kShapeMark, kMissMark}); },
          .evidence = Evidence::search,
          .read_problems = read_aiter_log};
}

}  // namespace tiletune
