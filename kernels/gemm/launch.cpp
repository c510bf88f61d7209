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
  return {.a = dense(problem.m, problem.k, problem.trans_a),
          .b = dense(problem.k, problem.n, problem.trans_b),
          .d = dense(problem.m, problem.n, false)};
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
