#include "schemas/ops/gemm.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "schemas/operation.hpp"
#include "schemas/ops/fusion.hpp"
#include "schemas/ops/problem_line.hpp"

namespace tiletune {
namespace {

std::vector<DataType> gemm_types(const ProblemLine& line, bool only_fp8, bool scaled) {
  if (only_fp8) return {DataType::fp8};
  std::vector types{DataType::f32, DataType::f16, DataType::bf16, DataType::i8};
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

std::vector<GemmProblem> read_gemms(ProblemLine& line) {
  std::vector problems{GemmProblem{.trans_out = line.boolean("-transO").value_or(false),
                                   .g = line.size("-g"),
                                   .m = line.size("-m"),
                                   .n = line.size("-n"),
                                   .k = line.size("-k"),
                                   .fast_accum = line.boolean("-fast_accum").value_or(false),
                                   .scales = static_cast<Scales>(line.choice("-scales", {"tensor", "row"}))}};
  const bool only_fp8 = problems[0].fast_accum || problems[0].scales == Scales::row;
  const bool scaled = line.boolean("-scaledGemm").value_or(false);
  const auto out_type = line.optional_type("-out_datatype");
  vary(problems, line.input_types(gemm_types(line, only_fp8, scaled)),
       [&](GemmProblem& gemm, TypePair types) {
         if (only_fp8 && !is_fp8(types.first)) {
           throw InputError("-fast_accum true and -scales row are for 8-bit floats only");
         }
         std::tie(gemm.a_type, gemm.b_type) = types;
         gemm.out_type = out_type.value_or(usual_gemm_output(types.first));
       });
  line.vary_transpose(problems, "-transA", &GemmProblem::trans_a);
  line.vary_transpose(problems, "-transB", &GemmProblem::trans_b);
  vary_block_scaling(line, problems, scaled);
  return problems;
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
    if (gemm.scales == Scales::row) text += " -scales row";
    return text + fusion_text(gemm.fusion);
  }

  DataType input_type_of(const GemmProblem& gemm) const override { return gemm.a_type; }
  Fusion fusion_of(const GemmProblem& gemm) const override { return gemm.fusion; }

  void replace_types(GemmProblem& gemm, const TypeMap& replace) const override {
    for (DataType* type : {&gemm.a_type, &gemm.b_type, &gemm.out_type}) *type = replace(*type);
  }

  Work work_of(const GemmProblem& gemm) const override {
    const auto matrix = [&gemm](double rows, double columns, DataType type) {
      return static_cast<double>(gemm.g) * rows * columns * size_of(type);
    };
    return {.flops = gemm.flops(),
            .bytes = matrix(gemm.m, gemm.k, gemm.a_type) + matrix(gemm.k, gemm.n, gemm.b_type) +
                     matrix(gemm.m, gemm.n, gemm.out_type),
            .batches = static_cast<double>(gemm.g),
            .rows = static_cast<double>(gemm.m),
            .columns = static_cast<double>(gemm.n),
            .depth = static_cast<double>(gemm.k)};
  }

  Attributes attributes_of(const GemmProblem& gemm) const override {
    Attributes attributes = gemm_shape_attributes(gemm);
    add_fusion_attributes(gemm.fusion, attributes);
    // New attributes go here, as stored rankers know those above by position.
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

DataType usual_gemm_output(DataType input) {
  if (size_of(input) > 1) return input;
  return input == DataType::i8 ? DataType::i32 : DataType::f32;
}

}  // namespace tiletune
