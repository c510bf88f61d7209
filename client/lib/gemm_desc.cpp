#include "client/lib/gemm_desc.hpp"

#include <fmt/format.h>

#include "kernels/space/target.hpp"

namespace tiletune {
namespace {

struct GemmExtents {
  Extents a, b, d, bias, scale_a, scale_b;
};

GemmExtents gemm_extents(const GemmProblem& problem) {
  const bool blocks = problem.scales == Scales::block;
  const int64_t depth = blocks ? ceil_div(problem.k, kScaleBlock) : 1;
  const int64_t b_lines = blocks ? ceil_div(problem.n, kScaleBlock) : problem.n;
  return {.a = {problem.g, 1, problem.m, problem.k},
          .b = {problem.b_matrices(), 1, problem.k, problem.n},
          .d = {problem.g, 1, problem.m, problem.out_columns()},
          .bias = {problem.b_matrices(), 1, 1, problem.n},
          .scale_a = {problem.g, 1, problem.m, depth},
          .scale_b = {problem.b_matrices(), 1, b_lines, depth}};
}

Scales gemm_scales_of(const tiletune_gemm_desc& desc) {
  constexpr std::string_view kOnlyFp8 = "is only for 8-bit floats";
  const DataType type = type_of(desc.a, "a");
  if (!is_fp8(type) && desc.fast_accum != 0) refuse("fast_accum", kOnlyFp8);
  if (desc.block_scales != 0) {
    if (!is_fp8(type)) refuse("block_scales", kOnlyFp8);
    if (desc.row_scales != 0) refuse("row_scales", "cannot go with block scales");
    if (desc.fast_accum != 0) refuse("fast_accum", "cannot go with block scales");
    return Scales::block;
  }
  if (desc.row_scales == 0) return Scales::tensor;
  if (!is_fp8(type) && type != DataType::i8) refuse("row_scales", "is only for 8-bit floats and i8");
  return Scales::row;
}

Epilogue gemm_epilogue_of(const tiletune_gemm_desc& desc) {
  static_assert(static_cast<int>(Activation::silu) == TILETUNE_SILU);
  if (desc.activation < TILETUNE_NO_ACTIVATION || desc.activation > TILETUNE_SILU)
    refuse("activation", fmt::format("is {}; use one such as TILETUNE_RELU", desc.activation));
  const bool has_bias = desc.bias.type != TILETUNE_ABSENT;
  if (has_bias && desc.bias.type != desc.d.type) refuse("bias", "must have d's type");
  if (desc.bias.transposed != 0) refuse("bias", "must be row-major");
  if (desc.gated != 0 && desc.n % 2 != 0) refuse("gated", fmt::format("needs an even n, not {}", desc.n));
  if (desc.residual != 0 && desc.c.type == TILETUNE_ABSENT) refuse("residual", "is set, and there is no c");
  return {.bias = has_bias,
          .activation = static_cast<Activation>(desc.activation),
          .gated = desc.gated != 0,
          .residual = desc.residual != 0};
}

void check_unused_strides(const tiletune_scale_strides& strides, const GemmProblem& problem,
                          const char* name) {
  if (strides.batch != 0 && !problem.is_scaled()) refuse(name, "has a batch stride, and there are no scales");
  if (strides.line != 0 && problem.scales == Scales::tensor)
    refuse(name, "has a line stride, which is only for row and block scales");
  if (strides.depth != 0 && problem.scales != Scales::block)
    refuse(name, "has a depth stride, which is only for block scales");
}

}  // namespace

GemmProblem gemm_problem_of(const tiletune_gemm_desc& desc) {
  const GemmProblem problem{.a_type = type_of(desc.a, "a"),
                            .b_type = type_of(desc.b, "b"),
                            .out_type = type_of(desc.d, "d"),
                            .trans_a = desc.a.transposed != 0,
                            .trans_b = desc.b.transposed != 0,
                            .g = positive(desc.g, "g"),
                            .m = positive(desc.m, "m"),
                            .n = positive(desc.n, "n"),
                            .k = positive(desc.k, "k"),
                            .fast_accum = desc.fast_accum != 0,
                            .scales = gemm_scales_of(desc),
                            .epilogue = gemm_epilogue_of(desc),
                            .groups = desc.groups == 0 ? 0 : positive(desc.groups, "groups")};
  if (desc.c.transposed != 0 || desc.d.transposed != 0) refuse("c and d", "must be row-major");
  if (desc.c.type != TILETUNE_ABSENT && desc.c.type != desc.d.type) refuse("c", "must have d's type");
  if (problem.is_grouped() && problem.g != 1) refuse("g", "must be 1 where there are groups");
  if (problem.is_grouped() && problem.trans_a) refuse("a", "must be row-major where there are groups");
  return problem;
}

GemmLayout gemm_layout_of(const tiletune_gemm_desc& desc, const GemmProblem& problem) {
  const auto matrix = [](const tiletune_tensor& tensor, const Extents& extents, Use use, const char* name) {
    if (tensor.head_stride != 0) refuse(name, "has a head_stride, which is only for attention");
    const HeadsLayout layout = layout_of(tensor, extents, use, name);
    return MatrixLayout{.ld = layout.ld, .batch_stride = layout.batch_stride};
  };
  const GemmExtents extents = gemm_extents(problem);
  GemmLayout layout{.a = matrix(desc.a, extents.a, Use::input, "a"),
                    .b = matrix(desc.b, extents.b, Use::input, "b"),
                    .d = matrix(desc.d, extents.d, Use::output, "d")};
  if (desc.c.type != TILETUNE_ABSENT) layout.c = matrix(desc.c, extents.d, Use::scores, "c");
  if (problem.epilogue.bias)
    layout.bias_stride = matrix(desc.bias, extents.bias, Use::input, "bias").batch_stride;
  check_unused_strides(desc.scale_a, problem, "scale_a");
  check_unused_strides(desc.scale_b, problem, "scale_b");
  layout.scale_a = layout_of(desc.scale_a, scale_a_layout(problem, layout), extents.scale_a, "scale_a");
  layout.scale_b = layout_of(desc.scale_b, scale_b_layout(problem, layout), extents.scale_b, "scale_b");
  return layout;
}

GemmFootprints gemm_footprints_of(const tiletune_gemm_desc& desc, const GemmProblem& problem,
                                  const GemmLayout& layout) {
  const GemmExtents extents = gemm_extents(problem);
  return {.a = {desc.a, extents.a},
          .b = {desc.b, extents.b},
          .c = {desc.c, extents.d},
          .d = {desc.d, extents.d},
          .bias = {desc.bias, extents.bias},
          .scale_a = {scale_a_layout(problem, layout), extents.scale_a},
          .scale_b = {scale_b_layout(problem, layout), extents.scale_b},
          .group_ends = {tiletune_tensor{.type = TILETUNE_I32}, {1, 1, 1, problem.groups}}};
}

}  // namespace tiletune
