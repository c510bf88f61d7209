#include "kernels/gemm_gemm/launch.hpp"

#include "kernels/gemm/launch.hpp"

namespace tiletune {

GemmGemmLayout dense_layout(const GemmGemmProblem& problem) {
  const GemmLayout first = dense_layout(problem.first());
  GemmLayout second = dense_layout(problem.second());
  if (problem.trans_out) second.d.ld = problem.m;
  return {first.a, first.b, second.b, second.d};
}

}  // namespace tiletune
