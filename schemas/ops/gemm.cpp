#include "schemas/ops/gemm.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "schemas/operation.hpp"
#include "schemas/ops/fusion.hpp"
#include "schemas/ops/problem_line.hpp"

namespace tiletune {
namespace {

constexpr std::array kScalesNames{"tensor", "row", "block"};
constexpr std::array kActivationNames{"none", "relu", "gelu", "gelu_tanh", "silu"};

// The types that a line without -t stands for.
std::vector<DataType> gemm_types(const ProblemLine& line, const GemmProblem& gemm, bool scaled) {
  if (gemm.fast_accum || gemm.scales != Scales::tensor) return {DataType::fp8};
  std::vector types{DataType::f32, DataType::f16, DataType::bf16};
  if (gemm.epilogue == Epilogue{}) types.push_back(DataType::i8);
  if (line.arch().rocmlir.tunes_fp8) types.push_back(DataType::fp8);
  if (line.arch().rocmlir.tunes_f4 || (scaled && !line.has_arch())) types.push_back(DataType::f4);
  return types;
}

void vary_block_scaling(ProblemLine& line, std::vector<GemmProblem>& problems, bool scaled) {
  const BlockScaling base{.trans_a = line.boolean("-transScaleA").value_or(false),
                          .trans_b = line.boolean("-transScaleB").value_or(false)};
  const auto a_type = line.optional_type("-scale_a_dtype");
  const auto b_type = line.optional_type("-scale_b_dtype");
  if (!scaled) {
    if (a_type || b_type || base.trans_a || base.trans_b) throw InputError("scale flags need -scaledGemm");
    return;
  }
  const auto types = [&](std::optional<DataType> given) {
    return given || !line.expands() ? std::vector{given.value_or(DataType::f32)}
                                    : std::vector{DataType::f32, DataType::e8m0};
  };
  for (GemmProblem& gemm : problems) gemm.block_scaling = base;
  vary(problems, types(a_type), [](GemmProblem& gemm, DataType type) { gemm.block_scaling->a_type = type; });
  vary(problems, types(b_type), [](GemmProblem& gemm, DataType type) { gemm.block_scaling->b_type = type; });
}

Epilogue read_epilogue(ProblemLine& line) {
  return {.bias = line.boolean("-bias").value_or(false),
          .activation = static_cast<Activation>(
              line.choice("-activation", {"none", "relu", "gelu", "gelu_tanh", "silu"})),
          .gated = line.boolean("-gated").value_or(false),
          .residual = line.boolean("-residual").value_or(false)};
}

std::string form_text(const GemmProblem& gemm) {
  std::string text;
  if (gemm.scales != Scales::tensor)
    text += fmt::format(" -scales {}", kScalesNames.at(static_cast<size_t>(gemm.scales)));
  if (gemm.epilogue.bias) text += " -bias true";
  if (gemm.epilogue.activation != Activation::none)
    text +=
        fmt::format(" -activation {}", kActivationNames.at(static_cast<size_t>(gemm.epilogue.activation)));
  if (gemm.epilogue.gated) text += " -gated true";
  if (gemm.epilogue.residual) text += " -residual true";
  if (gemm.is_grouped()) text += fmt::format(" -groups {}", gemm.groups);
  return text;
}

std::vector<GemmProblem> read_gemms(ProblemLine& line) {
  std::vector problems{
      GemmProblem{.trans_out = line.boolean("-transO").value_or(false),
                  .g = line.size("-g", 1),
                  .m = line.size("-m"),
                  .n = line.size("-n"),
                  .k = line.size("-k"),
                  .fast_accum = line.boolean("-fast_accum").value_or(false),
                  .scales = static_cast<Scales>(line.choice("-scales", {"tensor", "row", "block"})),
                  .epilogue = read_epilogue(line),
                  .groups = line.size("-groups", 0)}};
  const bool scaled = line.boolean("-scaledGemm").value_or(false);
  const auto out_type = line.optional_type("-out_datatype");
  vary(problems, line.input_types(gemm_types(line, problems[0], scaled)),
       [&](GemmProblem& gemm, TypePair types) {
         std::tie(gemm.a_type, gemm.b_type) = types;
         gemm.out_type = out_type.value_or(gemm.is_scaled() ? DataType::f32 : usual_gemm_output(types.first));
         // A size that is missing has its own message.
         if (const auto reason = why_senseless(gemm); reason && line.has("-n")) throw InputError(*reason);
       });
  // A group is a run of A's rows, so only a line that asks for it gets a transposed A.
  if (!problems[0].is_grouped() || line.has("-transA"))
    line.vary_transpose(problems, "-transA", &GemmProblem::trans_a);
  line.vary_transpose(problems, "-transB", &GemmProblem::trans_b);
  vary_block_scaling(line, problems, scaled);
  return problems;
}

// Groups ask of a kernel about what a batch of their mean size does.
GemmProblem as_batch(GemmProblem gemm) {
  if (!gemm.is_grouped()) return gemm;
  gemm.g = std::min(gemm.groups, gemm.m);
  gemm.m = (gemm.m + gemm.g - 1) / gemm.g;
  gemm.groups = 0;
  return gemm;
}

// The largest power of two, up to 64, that divides a row's length.
int64_t row_alignment(int64_t length) { return std::min<int64_t>(length & -length, 64); }

class GemmOperation final : public OperationOf<GemmProblem> {
 public:
  GemmOperation()
      : OperationOf({.name = "gemm",
                     .typical_sizes = {"-g 1 -m 4096 -n 4096 -k 4096", "-g 1 -m 1024 -n 1024 -k 1024",
                                       "-g 1 -m 128 -n 4096 -k 4096", "-g 1 -m 16 -n 4096 -k 4096"},
                     .extreme_sizes = {"-g 1 -m 1 -n 1 -k 1", "-g 3 -m 70001 -n 70001 -k 70001"},
                     .rocmlir = RocmlirKernel{"gemm"}}) {}

 private:
  bool recognizes(const FlagLine& /*line*/) const override { return true; }

  std::vector<Problem> parse(ProblemLine& line) const override {
    std::vector<GemmProblem> problems = read_gemms(line);
    return with_fusion(std::move(problems), read_fusion(line));
  }

  std::string text_of(const GemmProblem& gemm) const override {
    std::string type(to_string(gemm.a_type));
    if (gemm.b_type != gemm.a_type) type += fmt::format("_{}", to_string(gemm.b_type));
    std::string text = fmt::format("-t {} -out_datatype {} -transA {} -transB {} {}-g {} -m {} -n {} -k {}",
                                   type, to_string(gemm.out_type), gemm.trans_a, gemm.trans_b,
                                   gemm.trans_out ? "-transO true " : "", gemm.g, gemm.m, gemm.n, gemm.k);
    if (const auto& scaling = gemm.block_scaling) {
      text += fmt::format(" -scaledGemm -scale_a_dtype {} -scale_b_dtype {}", to_string(scaling->a_type),
                          to_string(scaling->b_type));
      if (scaling->trans_a) text += " -transScaleA true";
      if (scaling->trans_b) text += " -transScaleB true";
    }
    if (gemm.fast_accum) text += " -fast_accum true";
    return text + form_text(gemm) + fusion_text(gemm.fusion);
  }

  std::optional<Problem> plain_form(const Problem& problem) const override {
    const auto& gemm = problem.as<GemmProblem>();
    GemmProblem plain = as_batch(gemm);
    plain.epilogue = {};
    if (gemm.is_scaled() && !is_fp8(gemm.a_type)) plain.out_type = usual_gemm_output(gemm.a_type);
    if (gemm.scales == Scales::block || !is_fp8(gemm.a_type)) plain.scales = Scales::tensor;
    return plain == gemm ? std::nullopt : std::optional<Problem>(plain);
  }

  DataType input_type_of(const GemmProblem& gemm) const override { return gemm.a_type; }
  Fusion fusion_of(const GemmProblem& gemm) const override { return gemm.fusion; }

  void replace_types(GemmProblem& gemm, const TypeMap& replace) const override {
    for (DataType* type : {&gemm.a_type, &gemm.b_type, &gemm.out_type}) *type = replace(*type);
  }

  Work work_of(const GemmProblem& gemm) const override {
    const auto matrices = [](double count, double rows, double columns, DataType type) {
      return count * rows * columns * size_of(type);
    };
    const GemmProblem batch = as_batch(gemm);
    const int outputs = gemm.epilogue.residual ? 2 : 1;
    return {.flops = gemm.flops(),
            .bytes = matrices(gemm.g, gemm.m, gemm.k, gemm.a_type) +
                     matrices(batch.g, gemm.k, gemm.n, gemm.b_type) +
                     outputs * matrices(gemm.g, gemm.m, gemm.out_columns(), gemm.out_type),
            .batches = static_cast<double>(batch.g),
            .rows = static_cast<double>(batch.m),
            .columns = static_cast<double>(gemm.n),
            .depth = static_cast<double>(gemm.k)};
  }

  Attributes attributes_of(const GemmProblem& gemm) const override {
    Attributes attributes = gemm_shape_attributes(as_batch(gemm));
    add_fusion_attributes(gemm.fusion, attributes);
    // New attributes go last, as stored rankers know the earlier ones by position.
    attributes.insert(attributes.end(), {label_attribute("bias", gemm.epilogue.bias, 0.1),
                                         label_attribute("activation", gemm.epilogue.activation, 0.25),
                                         label_attribute("gated", gemm.epilogue.gated, 1),
                                         label_attribute("residual", gemm.epilogue.residual, 0.25),
                                         label_attribute("grouped", gemm.is_grouped(), 1)});
    return attributes;
  }
};

}  // namespace

Op gemm_op() {
  static const GemmOperation operation;
  return Op(operation);
}

Attributes gemm_shape_attributes(const GemmProblem& gemm) {
  using enum Attribute::Trait;
  return {size_attribute("m", gemm.m, 1, kNotRanked),
          size_attribute("n", gemm.n, 1, kNotRanked | kFixedByLayer),
          size_attribute("k", gemm.k, 0.5, kNotRanked | kFixedByLayer),
          size_attribute("g", gemm.g, 0.75, kNotRanked),
          label_attribute("trans_a", gemm.trans_a, 1),
          label_attribute("trans_b", gemm.trans_b, 1),
          label_attribute("type", gemm.a_type, 0.01, kNotRanked),
          size_attribute("output_bytes", size_of(gemm.out_type), 0.25, kCompiledIn),
          label_attribute("fast_accum", gemm.fast_accum, 1),
          label_attribute("scales", gemm.scales, 0.25),
          size_attribute("a_alignment", row_alignment(gemm.trans_a ? gemm.m : gemm.k), 0),
          size_attribute("b_alignment", row_alignment(gemm.trans_b ? gemm.k : gemm.n), 0),
          size_attribute("output_alignment", row_alignment(gemm.n), 0),
          label_attribute("block_scaled", gemm.block_scaling.has_value(), 8),
          label_attribute("trans_out", gemm.trans_out, 1)};
}

std::optional<std::string> why_senseless(const GemmProblem& gemm) {
  const bool fp8 = is_fp8(gemm.a_type);
  if (gemm.fast_accum && !fp8) return "-fast_accum true is for 8-bit floats only";
  if (gemm.scales == Scales::block && !fp8) return "-scales block is for 8-bit floats only";
  if (gemm.scales == Scales::block && gemm.fast_accum)
    return "-scales block cannot go with -fast_accum true, as each block's sum is scaled in f32";
  if (gemm.scales == Scales::row && !fp8 && gemm.a_type != DataType::i8)
    return "-scales row is for 8-bit floats and i8 only";
  if (gemm.scales == Scales::row && !fp8 && gemm.out_type == DataType::i32)
    return "-scales row needs another -out_datatype than i32, which is exact";
  if (gemm.epilogue != Epilogue{} && is_integer(gemm.out_type))
    return "-bias, -activation, -gated and -residual need a floating-point output; with i8 inputs, add "
           "-scales row";
  if (gemm.epilogue.gated && gemm.n % 2 != 0)
    return fmt::format("-gated true needs an even -n, not {}: it counts the gates and the values", gemm.n);
  if (gemm.is_grouped() && gemm.g != 1) return fmt::format("-groups needs -g 1, not {}", gemm.g);
  return std::nullopt;
}

DataType usual_gemm_output(DataType input) {
  if (size_of(input) > 1) return input;
  return input == DataType::i8 ? DataType::i32 : DataType::f32;
}

}  // namespace tiletune
