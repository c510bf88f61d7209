#include "kernels/gemm/launch.hpp"

#include <array>

#include "kernels/space/applicable.hpp"

namespace tiletune {
namespace {

constexpr std::array kPlans{&kCpuGemmPlan, &kPortableGemmPlan, &kHopperGemmPlan};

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
                                         const GemmConfig& config, const GemmLayout& layout) {
  const GemmProblem resolved = require_applicable(target, problem, config);
  return kPlans[config.family]->sources(target, resolved, config, layout);
}

std::unique_ptr<GemmLauncher> prepare(Device& device, const GemmProblem& problem, const GemmConfig& config,
                                      const GemmLayout& layout) {
  const GemmProblem resolved = require_applicable(device.info().target, problem, config);
  return kPlans[config.family]->prepare(device, resolved, config, layout);
}

}  // namespace tiletune
