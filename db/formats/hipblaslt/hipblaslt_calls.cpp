// hipBLASLt's calls: the command lines of HIPBLASLT_LOG_MASK=32, the YAML rows of 64, and hipblaslt-bench's
// tables. All three use the same names.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "db/formats/calls/call_fields.hpp"
#include "db/formats/calls/gemm_collector.hpp"
#include "db/formats/file_format.hpp"
#include "db/formats/io/cells.hpp"
#include "schemas/flag_line.hpp"

namespace tiletune {
namespace {

constexpr std::string_view kCommandMark = "hipblaslt-bench ";
constexpr std::string_view kYamlMark = "function: matmul";
const HeaderColumns kBenchColumns{{"transA", "transB", "m", "n", "k", "a_type"}};

// By their plain names. Strides, alpha and beta are arguments of a launch, and no part of a problem.
constexpr std::string_view kKnownFields =
    " m n k transa transb batchcount atype btype dtype computetype scalea scaleb biasvector biassource"
    " activationtype callcount"
    " lda ldb ldc ldd lde stridea strideb stridec strided stridee anystride cequald alpha beta ctype"
    " scaletype biastype biasstride auxtype activationarg1 activationarg2 function"
    " apimethod algomethod solutionindex soulutionindex solutionname kernelname requestedsolution"
    " requestedsolutionnum splitk wgm workspace device gcnarchname cus"
    " i j iters colditers rotating rotatingbuffer flush initialization printkernelinfo usegputimer v verify"
    " skipslowsolutionratio hipblasltgflops hipblasltgbs us cpugflops cpuus normerror atol rtol ";

// Any other field changes the call in some way, unless it is off.
void check_other_fields(const CallFields& fields, const UnknownNames& unknown_names) {
  for (const auto& [plain, field] : fields.by_plain_name()) {
    const bool is_off = to_real(field.value) == 0 || to_boolean(field.value) == false;
    if (!is_off && kKnownFields.find(' ' + plain + ' ') == std::string_view::npos &&
        !unknown_names.skips(plain))
      throw NotTaken(fmt::format("the option {} (if it changes nothing, give --skip)", excerpt(field.name)));
  }
}

template <class Value, size_t kCount>
Value value_named(const std::array<std::pair<std::string_view, Value>, kCount>& values, std::string_view what,
                  std::string_view name) {
  for (const auto& [known, value] : values) {
    if (same_letters(name, known)) return value;
  }
  throw NotTaken(fmt::format("the {} {}", what, excerpt(name)));
}

DataType blas_type(std::string_view name) {
  using enum DataType;
  // f8_r has meant either encoding, and always the device's own.
  constexpr auto kTypes = std::to_array<std::pair<std::string_view, DataType>>({{"f32_r", f32},
                                                                                {"f16_r", f16},
                                                                                {"bf16_r", bf16},
                                                                                {"i8_r", i8},
                                                                                {"i32_r", i32},
                                                                                {"f8_r", fp8},
                                                                                {"bf8_r", bf8},
                                                                                {"f8_fnuz_r", e4m3fnuz},
                                                                                {"bf8_fnuz_r", e5m2fnuz}});
  return value_named(kTypes, "type", name);
}

bool is_transposed(std::string_view letter) {
  return value_named(std::to_array<std::pair<std::string_view, bool>>({{"N", false}, {"T", true}}), "layout",
                     letter);
}

Scales blas_scales(const CallFields& fields) {
  // Releases have printed a switch, a letter and a number. 3 and above are MX blocks.
  constexpr auto kKinds = std::to_array<std::pair<std::string_view, Scales>>({{"0", Scales::tensor},
                                                                              {"1", Scales::tensor},
                                                                              {"true", Scales::tensor},
                                                                              {"false", Scales::tensor},
                                                                              {"s", Scales::tensor},
                                                                              {"2", Scales::row},
                                                                              {"v", Scales::row}});
  const Scales scales = value_named(kKinds, "kind of scales", as_whole_number(fields.text("scaleA", "0")));
  if (scales != value_named(kKinds, "kind of scales", as_whole_number(fields.text("scaleB", "0"))))
    throw NotTaken("row scales on one input only");
  return scales;
}

Epilogue blas_epilogue(const CallFields& fields) {
  // hipBLASLt's GELU is the approximation by tanh.
  constexpr auto kActivations =
      std::to_array<std::pair<std::string_view, Activation>>({{"none", Activation::none},
                                                              {"relu", Activation::relu},
                                                              {"gelu", Activation::gelu_tanh},
                                                              {"silu", Activation::silu},
                                                              {"swish", Activation::silu}});
  const bool bias = fields.is_set("bias_vector");
  if (const std::string_view source = fields.text("bias_source", "d"); bias && !same_letters(source, "d"))
    throw NotTaken("the bias source " + excerpt(source));
  return {bias, value_named(kActivations, "activation", fields.text("activation_type", "none"))};
}

GemmProblem gemm_of_call(const CallFields& fields, const UnknownNames& unknown_names) {
  const GemmProblem blas{.a_type = blas_type(fields.text("a_type")),
                         .b_type = blas_type(fields.text("b_type")),
                         .out_type = blas_type(fields.text("d_type")),
                         .trans_a = is_transposed(fields.text("transA")),
                         .trans_b = is_transposed(fields.text("transB")),
                         .g = fields.size("batch_count", "1"),
                         .m = fields.size("m"),
                         .n = fields.size("n"),
                         .k = fields.size("k"),
                         .scales = blas_scales(fields),
                         .epilogue = blas_epilogue(fields)};
  std::string compute = lower_case(fields.text("compute_type"));
  if (compute.starts_with("c_")) compute.erase(0, 2);
  if (compute != "f32_r" && compute != "i32_r") throw NotTaken("the compute type " + excerpt(compute));
  check_other_fields(fields, unknown_names);
  return from_column_major(blas);
}

CallFields fields_of_command(std::string_view line) {
  CallFields fields;
  const std::vector<std::string_view> words = split_words(line.substr(kCommandMark.size()));
  for (size_t next = 0; next < words.size();) {
    const std::string_view flag = words[next++];
    if (!is_flag(flag)) throw InputError(excerpt(flag) + " is not an option");
    fields.set(flag, next < words.size() && !is_flag(words[next]) ? words[next++] : "true");
  }
  return fields;
}

CallFields fields_of_yaml(std::string_view line) {
  const size_t end = line.find('}');
  if (end == std::string_view::npos) throw InputError("the closing brace is missing");
  CallFields fields;
  for (const std::string_view pair : split(line.substr(0, end), ',')) {
    const size_t colon = pair.find(':');
    if (colon == std::string_view::npos) throw InputError(excerpt(pair) + " has no value");
    fields.set(trimmed(pair.substr(0, colon)), trimmed(pair.substr(colon + 1)));
  }
  return fields;
}

void read_hipblaslt_log(const Input& input, const ProblemFileOptions& options, Workload& workload) {
  GemmCollector collector(input, options, workload);
  for_each_logged_call(
      input, {kCommandMark, kYamlMark}, [&](int64_t line, int64_t count, std::string_view text) {
        CallFields fields;
        std::optional<std::string> damage;
        try {
          fields = text.starts_with(kCommandMark) ? fields_of_command(text) : fields_of_yaml(text);
          count *= fields.size("call_count", "1");
        } catch (const InputError& error) {
          damage = error.what();
        }
        // Processes write over each other's lines and die within one, so damage does not refuse a log.
        collector.add(line, count, [&] {
          try {
            if (damage) throw InputError(*damage);
            return std::vector{gemm_of_call(fields, options.unknown_names)};
          } catch (const InputError& error) {
            throw NotTaken(fmt::format("a damaged line ({})", error.what()));
          }
        });
      });
  collector.finish();
}

void read_hipblaslt_table(const Input& input, const ProblemFileOptions& options, Workload& workload) {
  GemmCollector collector(input, options, workload);
  for_each_row(input, kBenchColumns, [&](int64_t line, const CallFields& fields) {
    collector.add(line, 1, [&] { return std::vector{gemm_of_call(fields, options.unknown_names)}; });
  });
  collector.finish();
}

}  // namespace

FileFormat hipblaslt_log_format() {
  return {.name = "hipblaslt-log",
          .description = "hipBLASLt's log",
          .recognize =
              [](const Input& input) {
                return has_line_with(input, {kCommandMark, "--a_type"}) ||
                       has_line_with(input, {kYamlMark, "a_type:"});
              },
          .evidence = Evidence::search,
          .read_problems = read_hipblaslt_log};
}

FileFormat hipblaslt_table_format() {
  return {.name = "hipblaslt-table",
          .description = "a table from hipblaslt-bench",
          .recognize = [](const Input& input) { return has_header(input, kBenchColumns); },
          .evidence = Evidence::search,
          .read_problems = read_hipblaslt_table};
}

}  // namespace tiletune
