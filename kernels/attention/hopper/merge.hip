#include "kernels/attention/hopper/merge.cuh"

// Merges the tiles whose keys the host has split. A thread has four columns of a row.
TT_KERNEL(tt::hopper::kAttentionHelperThreads)
void hopper_attention_merge(const __grid_constant__ tt::hopper::MergeParams params) {
  using namespace tt;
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
  let_next_kernel_start();
  wait_for_previous_kernel();
  if (row >= params.rows || query >= params.output.queries) return;
  hopper::merge_parts<16>(params.output, {corner.batch, head, query, column}, params.row_quads.value * 4,
                          parts, [&](int part) { return i64{row} * parts + part; });
}
