#include "kernels/arch/hopper.cuh"
#include "kernels/attention/hopper/merge.cuh"

// Merges the tiles that the scheduler's shares have cut. Along y, blocks take the tile that each share
// begins. A thread has four columns of a row.
TT_KERNEL(tt::hopper::kAttentionHelperThreads)
void hopper_merge_shares(const __grid_constant__ tt::hopper::MergeSharesParams params) {
  using namespace tt;
  const u32 quad = block_x() * block_threads() + thread_index();
  const int row = quad / params.row_quads;
  const int column = quad % params.row_quads * 4;
  const int head = row / params.tile_queries;
  const int query = row % params.tile_queries;
  const int share = block_y();
  let_next_kernel_start();
  wait_for_previous_kernel();
  const hopper::SplitTile& tile = params.split_tiles[share];
  const int parts = tile.parts;
  if (parts == 0 || row >= params.tile_rows || query >= tile.queries) return;
  const int dim_v = params.row_quads.value * 4;
  const auto slot_of = [&](int part) -> i64 {
    return hopper::partial_tile(share + part * params.cluster, part == 0) * params.tile_rows + row;
  };
  hopper::merge_parts<kLoadsInFlight>(
      params.output, {tile.batch, tile.head + head, tile.query + query, column}, dim_v, parts, slot_of);

  // Eight lanes have read each line.
  if (!hopper::keeps_shares_in_l2(dim_v)) return;
  __syncwarp();
  for (int part = lane_index() % 8; part < parts; part += 8)
    hopper::discard_line(params.output.partial_out + slot_of(part) * dim_v + column / 32 * 32);
}
