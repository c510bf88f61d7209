#include "kernels/gemm/portable/block_scales.h"
#include "kernels/gemm/portable/mainloop.h"
#include "kernels/gemm/portable/split.h"

namespace tt {

TT_DEVICE void multiply_tile(WaveSums& sums, const Params& params, const OutputTile& tile, u8* shared) {
  const int first_k = static_cast<int>(block_y()) * params.part_depth;
  const int end_k = first_k + smaller(params.part_depth, params.k - first_k);
  const WindowA all_a{params.a.data + tile.batch * params.a.batch_bytes, params.a.line_bytes, tile.end_row,
                      end_k};
  const PlainWindowB all_b{params.b.data + tile.b_matrix * params.b.batch_bytes, params.b.line_bytes,
                           params.n, end_k};
  if (!form::kGrouped) wait_for_previous_kernel();

  const WindowA a = all_a.from(tile.row, first_k);
  const WindowB b = in_order<Columns::Order>(all_b.from(tile.column, first_k), params.n);
  if constexpr (form::kBlockScales) {
    BlockSums block(params, tile, first_k, end_k);
    accumulate(block.sums(), a, b, shared, [&](int slice) {
      if ((slice + 1) * Mma::kDepth % BlockSums::kGrain == 0) block.advance(sums);
    });
    block.finish(sums);
  } else {
    accumulate(sums, a, b, shared, [](int /*slice*/) {});
  }
}

TT_TUNED_KERNEL(kThreads) void portable_gemm(const Params params) {
  // Blocks of the next kernel that wait beside a long one would take its place on the SM.
  if (params.k <= 256) let_next_kernel_start();
  // The previous kernel may be writing the groups' ends. Without groups, the wait comes as late as it can.
  if (form::kGrouped) wait_for_previous_kernel();
  const u32 index = params.first_tile + block_x();
  const OutputTile tile = tile_of(index, params.first_batch + block_z(), params);
  if (form::kGrouped && tile.end_row == 0) return;
  u8* shared = block_memory<config::shared_bytes>();

  WaveSums sums = {};
  multiply_tile(sums, params, tile, shared);
  let_next_kernel_start();
  if (params.parts > 1 &&
      !gather_parts(sums, params, tile.batch * params.tiles_m * params.tiles_n + index, shared))
    return;
  TileWriter<Lane>(params, tile).write(sums);
}

}  // namespace tt
