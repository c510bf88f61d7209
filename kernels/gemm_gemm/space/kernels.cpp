#include "kernels/gemm_gemm/kernels.hpp"

#include <fmt/format.h>

namespace tiletune {
namespace {

std::optional<std::string> why_no_gemm_gemm_kernel(const Problem& problem) {
  const auto& pair = problem.as<GemmGemmProblem>();
  if (!is_plain_float(pair.type) && !is_fp8(pair.type)) {
    return fmt::format("the built-in gemm_gemm takes f32, f16, bf16 and 8-bit floats, not {}",
                       to_string(pair.type));
  }
  return why_too_long({pair.g, pair.m, pair.k, pair.n, pair.o});
}

}  // namespace

// rocMLIR's fused pairs have attention's prefix too.
const OperationSpace& GemmGemmKernels::space() {
  static const OperationSpace space{.op = gemm_gemm_op(),
                                    .prefix = "attn:",
                                    .families = erase_types(Families()),
                                    .why_declined = why_no_gemm_gemm_kernel};
  return space;
}

}  // namespace tiletune
