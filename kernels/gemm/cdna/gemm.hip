#include "kernels/gemm/cdna/operand.h"
#include "kernels/gemm/cdna/products.h"
#include "kernels/gemm/cdna/split.h"
#if TT_TEAMS
#include "kernels/gemm/cdna/teams.h"
#else
#include "kernels/gemm/cdna/ring.h"
#endif

namespace tt {

TT_TUNED_KERNEL(kThreads) void cdna_gemm(const TiledGemmParams params) {
  const u32 index = params.first_tile + block_x();
  const OutputTile tile = tile_of(index, params.first_batch + block_z(), params);
  if (form::kGrouped && tile.end_row == 0) return;
  const int first_k = static_cast<int>(block_y()) * params.part_depth;
  const Range depths{first_k, smaller(params.part_depth, params.k - first_k)};
  const int steps = (depths.size - 1) / config::block_k + 1;
  u8* shared = block_memory<config::shared_bytes>();
  OperandA a(shared, SideA(params, tile), depths);
  OperandB b(shared, SideB(params, tile), depths);

  WaveSums sums = {};
  accumulate(sums, a, b, steps);
  // Loads past the end must land before their shared memory is used again.
  if constexpr (kIsCdna4) wait_for_memory<0>();
  if (params.parts > 1 &&
      !gather_parts(sums, params, tile.batch * params.tiles_m * params.tiles_n + index, shared))
    return;
  TileWriter<Lane>(params, tile).write(sums);
}

}  // namespace tt
