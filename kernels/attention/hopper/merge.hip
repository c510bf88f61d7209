#include "kernels/arch/common.h"
#include "kernels/attention/hopper/params.h"

// Merges the parts of split keys by their log-sums, in a fixed order. A thread has four columns of a row.
TT_KERNEL(tt::hopper::kAttentionHelperThreads)
void hopper_attention_merge(const __grid_constant__ tt::hopper::MergeParams params) {
  using namespace tt;
  constexpr float kLn2 = 0.69314718F;
  constexpr int kLoadsInFlight = 16;
  const hopper::AttentionOutput& output = params.output;
  const hopper::AttentionTiling& tiling = params.tiling;
  const u32 quad = block_x() * block_threads() + thread_index();
  const u32 row = quad / params.row_quads;
  const int column = quad % params.row_quads * 4;
  const u32 tile = row / params.tile_rows;
  const u32 tile_row = row % params.tile_rows;
  const auto corner = tiling.corner_of(tiling.whole_units + tile / tiling.cluster);
  const int head = corner.head + tile_row / tiling.tile_queries;
  const int query =
      corner.query + tile % tiling.cluster * tiling.tile_queries.value + tile_row % tiling.tile_queries;
  const int parts = tiling.parts.value;
  const int dim_v = params.row_quads.value * 4;
  u16* out = static_cast<u16*>(output.out) + corner.batch * output.batch_stride + head * output.head_stride +
             query * output.ld + column;
  let_next_kernel_start();
  wait_for_previous_kernel();
  if (row >= params.rows || query >= output.queries) return;

  float greatest = -1e38F;
  float total = 0;
  float4 sum = {};
  for (int first = 0; first < parts; first += kLoadsInFlight) {
    float log_sums[kLoadsInFlight];
    float4 values[kLoadsInFlight];
    TT_UNROLL
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const bool is_part = first + i < parts;
      const i64 slot = i64{row} * parts + first + i;
      log_sums[i] = is_part ? output.partial_lse[slot] : -infinity();
      values[i] =
          is_part ? *reinterpret_cast<const float4*>(output.partial_out + slot * dim_v + column) : float4{};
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
  *reinterpret_cast<uint2*>(out) = {encode_pair(kOutType, sum.x * factor, sum.y * factor),
                                    encode_pair(kOutType, sum.z * factor, sum.w * factor)};
  if (column == 0 && output.lse != nullptr) {
    output.lse[(i64{corner.batch} * output.heads + head) * output.queries + query] =
        (greatest + fast_log2(total)) * kLn2;
  }
}
