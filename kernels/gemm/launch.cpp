#include "kernels/gemm/launch.hpp"

#include "kernels/gemm/kernels.hpp"
#include "kernels/runtime/family_dispatch.hpp"

namespace tiletune {
namespace {

MatrixLayout dense(int64_t rows, int64_t columns, bool transposed) {
  return {.ld = transposed ? rows : columns, .batch_stride = rows * columns};
}

}  // namespace

GemmLayout dense_layout(const GemmProblem& problem) {
  const MatrixLayout d = dense(problem.m, problem.out_columns(), false);
  return {.a = dense(problem.m, problem.k, problem.trans_a),
          .b = dense(problem.k, problem.n, problem.trans_b),
          .d = d,
          .c = problem.epilogue.residual ? std::optional(d) : std::nullopt,
          .bias_stride = problem.is_grouped() ? problem.n : 0};
}

ScaleLayout scale_a_layout(const GemmProblem& problem, const GemmLayout& layout) {
  if (layout.scale_a || problem.scales == Scales::tensor) return layout.scale_a.value_or(ScaleLayout{});
  if (problem.scales == Scales::row) return {problem.m, 1, 0};
  const int64_t depth = ceil_div(problem.k, kScaleBlock);
  return {problem.m * depth, depth, 1};
}

ScaleLayout scale_b_layout(const GemmProblem& problem, const GemmLayout& layout) {
  if (layout.scale_b || problem.scales == Scales::tensor) return layout.scale_b.value_or(ScaleLayout{});
  if (problem.scales == Scales::row) return {problem.n, 1, 0};
  const int64_t depth = ceil_div(problem.k, kScaleBlock);
  const int64_t lines = ceil_div(problem.n, kScaleBlock);
  return problem.trans_b ? ScaleLayout{lines * depth, depth, 1} : ScaleLayout{lines * depth, 1, lines};
}

std::vector<KernelSource> kernel_sources(const Target& target, const GemmProblem& problem,
                                         std::string_view perfconfig, const GemmLayout& layout) {
  return FamilyDispatch<GemmKernels>::sources(target, problem, perfconfig, layout);
}

std::unique_ptr<GemmLauncher> prepare(Device& device, const GemmProblem& problem, std::string_view perfconfig,
                                      const GemmLayout& layout) {
  return FamilyDispatch<GemmKernels>::prepare(device, problem, perfconfig, layout);
}

}  // namespace tiletune
