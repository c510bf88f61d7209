#pragma once

#include "kernels/arch/common.h"
#include "kernels/attention/hopper/params.h"

namespace tt::hopper {

struct MergedQuad {
  int batch;
  int head;
  int query;
  int column;
};

// Merges four columns of a row's parts by their log-sums, in a fixed order. `slot_of` takes a part.
template <int kLoadsInFlight, class SlotOf>
TT_DEVICE void merge_parts(const AttentionOutput& output, MergedQuad at, int dim_v, int parts,
                           const SlotOf& slot_of) {
  constexpr float kLn2 = 0.69314718F;
  float greatest = -1e38F;
  float total = 0;
  float4 sum = {};
  for (int first = 0; first < parts; first += kLoadsInFlight) {
    float log_sums[kLoadsInFlight];
    float4 values[kLoadsInFlight];
    TT_UNROLL
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const bool is_part = first + i < parts;
      const i64 slot = slot_of(first + i);
      log_sums[i] = is_part ? output.partial_lse[slot] : -infinity();
      values[i] = is_part ? *reinterpret_cast<const float4*>(output.partial_out + slot * dim_v + at.column)
                          : float4{};
    }
    const float earlier = greatest;
    TT_UNROLL
    for (int i = 0; i < kLoadsInFlight; ++i) greatest = maximum(greatest, log_sums[i]);
    const float correction = fast_exp2(earlier - greatest);
    total *= correction;
    sum = {sum.x * correction, sum.y * correction, sum.z * correction, sum.w * correction};
    TT_UNROLL
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const float weight = fast_exp2(log_sums[i] - greatest);
      total += weight;
      sum = {sum.x + weight * values[i].x, sum.y + weight * values[i].y, sum.z + weight * values[i].z,
             sum.w + weight * values[i].w};
    }
  }
  const float factor = total == 0 ? 0 : 1 / total;
  u16* out = static_cast<u16*>(output.out) + output.row_offset(at.batch, at.head, at.query) + at.column;
  *reinterpret_cast<uint2*>(out) = {encode_pair(kOutType, sum.x * factor, sum.y * factor),
                                    encode_pair(kOutType, sum.z * factor, sum.w * factor)};
  if (at.column == 0 && output.lse != nullptr)
    output.lse[output.lse_offset(at.batch, at.head, at.query)] = (greatest + fast_log2(total)) * kLn2;
}

}  // namespace tt::hopper
