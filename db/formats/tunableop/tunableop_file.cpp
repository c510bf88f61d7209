// PyTorch's TunableOp files, of results or of untuned calls. A row is OP,PARAMS and more that is not read:
//   GemmTunableOp_BFloat16_TN,tn_16384_816_2048_ld_2048_2048_16384

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "db/formats/calls/call_fields.hpp"
#include "db/formats/calls/gemm_collector.hpp"
#include "db/formats/file_format.hpp"
#include "db/formats/io/line_reader.hpp"

namespace tiletune {
namespace {

constexpr std::string_view kOpMark = "tunableop_";

// The row's first two cells. Later ones may hold quotes and commas of their own.
std::pair<std::string_view, std::string_view> op_and_params(std::string_view line) {
  const auto take_cell = [&] {
    const size_t end = std::min(line.find_first_of(",;\t"), line.size());
    std::string_view cell = trimmed(line.substr(0, end));
    line.remove_prefix(std::min(end + 1, line.size()));
    if (cell.size() >= 2 && cell.front() == '"' && cell.back() == '"') cell = cell.substr(1, cell.size() - 2);
    return trimmed(cell);
  };
  const std::string_view op = take_cell();
  return {op, take_cell()};
}

bool is_op_name(std::string_view cell) {
  const size_t mark = lower_case(cell).find(kOpMark);
  return mark != 0 && mark != std::string::npos && cell.find_first_of(" #/") == std::string_view::npos;
}

bool is_tunableop_file(const Input& input) {
  const LineReader lines(input);
  std::string head(lines.head());
  std::ranges::replace(head, '\r', '\n');
  return std::ranges::any_of(split(head, '\n'), [](std::string_view line) {
    const auto [op, params] = op_and_params(line);
    return is_op_name(op) || (same_letters(op, "Validator") && same_letters(params, "PT_VERSION"));
  });
}

// The names between OP's first and last underscore. Those of 8-bit floats have one of their own.
std::vector<DataType> types_in(std::string_view names) {
  std::vector<DataType> types;
  while (!names.empty()) {
    size_t end = names.find('_');
    if (end != std::string_view::npos && lower_case(names.substr(0, end)).ends_with("float8"))
      end = names.find('_', end + 1);
    types.push_back(torch_type(names.substr(0, end)));
    names.remove_prefix(end == std::string_view::npos ? names.size() : end + 1);
  }
  return types;
}

// PARAMS is xy_M_N_K, and then keys with their values.
CallFields fields_of_params(std::string_view params) {
  const std::vector<std::string_view> words = split(params, '_');
  const std::string layout = lower_case(words.front());
  if (words.size() < 4 || layout.size() != 2 || layout.find_first_not_of("nt") != std::string::npos)
    throw InputError(fmt::format("{} is not like tn_M_N_K", excerpt(params)));
  CallFields fields;
  fields.set("layout", layout);
  fields.set("M", words[1]);
  fields.set("N", words[2]);
  fields.set("K", words[3]);
  for (size_t next = 4; next < words.size();) {
    const std::string key = lower_case(words[next++]);
    if (key != "ld" && key != "b" && key != "rw" && key != "bias")
      throw NotTaken(fmt::format("the key {} among its sizes", excerpt(key)));
    const size_t values = key == "ld" ? 3 : 1;
    if (next + values > words.size()) throw InputError(fmt::format("{} is cut short", excerpt(params)));
    fields.set(key, words[next]);
    next += values;
  }
  return fields;
}

GemmProblem gemm_of_row(std::string_view op, std::string_view params) {
  const size_t mark = lower_case(op).find(kOpMark);
  const std::string kind = lower_case(op.substr(0, mark));
  const bool is_scaled = kind == "scaledgemm";
  const bool is_batched = kind == "gemmstridedbatched";
  if (!is_scaled && !is_batched && kind != "gemm" && kind != "gemmandbias")
    throw NotTaken("the operation " + excerpt(op.substr(0, mark)));
  const CallFields fields = fields_of_params(params);
  const std::string_view layout = fields.text("layout");
  const std::string_view rest = op.substr(mark + kOpMark.size());
  if (!lower_case(rest).ends_with(fmt::format("_{}", layout)))
    throw InputError(fmt::format("{} and {} name different layouts", excerpt(op), excerpt(params)));
  const std::vector<DataType> types = types_in(rest.substr(0, rest.size() - 3));
  if (types.size() != (is_scaled ? 3 : 1))
    throw InputError(fmt::format("{} must name {}", excerpt(op), is_scaled ? "three types" : "one type"));
  if (is_scaled && !fields.has("rw")) throw NotTaken("scales whose kind the row does not give");
  const bool has_bias = kind == "gemmandbias" || !same_letters(fields.text("bias", "None"), "None");
  return from_column_major({.a_type = types.front(),
                            .b_type = types[types.size() / 2],
                            .out_type = types.back(),
                            .trans_a = layout[0] == 't',
                            .trans_b = layout[1] == 't',
                            .g = is_batched ? fields.size("B") : 1,
                            .m = fields.size("M"),
                            .n = fields.size("N"),
                            .k = fields.size("K"),
                            .scales = fields.is_set("rw") ? Scales::row : Scales::tensor,
                            .epilogue = {.bias = has_bias}});
}

void read_tunableop_file(const Input& input, const ProblemFileOptions& options, Workload& workload) {
  GemmCollector collector(input, options, workload);
  LineReader lines(input);
  bool is_past_title = false;
  while (const auto line = lines.next()) {
    const auto cells = op_and_params(*line);
    const std::string_view op = cells.first;
    if ((op.empty() && cells.second.empty()) || op.starts_with('#') || same_letters(op, "Validator"))
      continue;
    if (is_op_name(op)) {
      is_past_title = true;
      collector.add(lines.line_number(), 1, [&] { return std::vector{gemm_of_row(op, cells.second)}; });
    } else if (is_past_title) {
      throw InputError(lines.located(fmt::format("{} is not one of TunableOp's operations", excerpt(op))));
    }
  }
  collector.finish();
}

}  // namespace

FileFormat tunableop_format() {
  return {.name = "tunableop",
          .description = "a file of PyTorch's TunableOp",
          .recognize = is_tunableop_file,
          .evidence = Evidence::search,
          .read_problems = read_tunableop_file};
}

}  // namespace tiletune
