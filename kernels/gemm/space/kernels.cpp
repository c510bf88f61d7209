#include "kernels/gemm/kernels.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tiletune {
namespace {

std::optional<std::string> why_no_gemm_kernel(const Problem& problem) {
  const auto& gemm = problem.as<GemmProblem>();
  if (gemm.block_scaling) return "the built-in kernels have no block-scaled gemm of this kind (-scaledGemm)";
  if (gemm.trans_out) return "the built-in gemm does not write a transposed output (-transO)";
  if (auto reason = why_senseless(gemm)) return reason;
  if (gemm.is_grouped() && gemm.trans_a) return "the built-in grouped gemm needs -transA false";
  if (gemm.groups > kMostGroups) return fmt::format("the built-in gemm takes at most {} groups", kMostGroups);
  const bool same_inputs = gemm.a_type == gemm.b_type;
  const bool floats = same_inputs && is_plain_float(gemm.a_type) &&
                      (gemm.out_type == gemm.a_type || gemm.out_type == DataType::f32);
  const bool integers = same_inputs && gemm.a_type == DataType::i8 &&
                        (is_integer(gemm.out_type) || (gemm.is_scaled() && is_plain_float(gemm.out_type)));
  const bool fp8 = is_fp8(gemm.a_type) && is_fp8(gemm.b_type) && is_plain_float(gemm.out_type);
  if (!floats && !integers && !fp8) {
    return fmt::format("the built-in kernels have no gemm of {} and {} to {}", to_string(gemm.a_type),
                       to_string(gemm.b_type), to_string(gemm.out_type));
  }
  return why_too_long({gemm.g, gemm.m, gemm.n, gemm.k});
}

}  // namespace

const OperationSpace& GemmKernels::space() {
  static const OperationSpace space{
      .op = gemm_op(),
      .v1_fields = {"block_m", "block_n", "block_k", "waves_m", "waves_n", "instruction", "kpack", "stages",
                    "split_k", "group_m", "xcd_order", "waves_per_eu", "lds_layout", "cluster_m", "cluster_n",
                    "schedule", "swap_ab", "store"},
      .families = erase_types(Families()),
      .why_declined = why_no_gemm_kernel};
  return space;
}

}  // namespace tiletune
