#pragma once

#include "kernels/arch/hopper.cuh"
#include "kernels/gemm/hopper/output.cuh"
#include "kernels/gemm/hopper/params.h"

// A tile's geometry, and where its parts lie in shared memory. sources.cpp writes the constants.
namespace tt::hopper {

// Ping-pong warpgroups each compute whole tiles, in turn. Otherwise they share a tile's rows.
constexpr int kTileWarpgroups = kPingPong ? 1 : kConsumers;
constexpr int kRowBlocks = kTileRows / kTileWarpgroups / 64;
constexpr int kRowBlockBytes = 64 * kRowBytes;

// The last tile of a group is often half empty, and then a warpgroup skips it.
constexpr bool kMayIdle = form::kGrouped && !kSwapped && !kPingPong && !kTakesTurns;

// With gating, the first half of B's tile is gates, and the second half their values. A thread holds both.
constexpr bool kGatedRows = form::kGated && kSwapped;
constexpr bool kGatedColumns = form::kGated && !kSwapped;
constexpr int kOutRows = kGatedRows ? kTileRows / 2 : kTileRows;
constexpr int kOutColumns = kGatedColumns ? kTileColumns / 2 : kTileColumns;
constexpr int kOutRowBlocks = kGatedRows ? kRowBlocks / 2 : kRowBlocks;

// How far one of a warpgroup's blocks of 64 rows lies from its first.
TT_DEVICE constexpr int block_row(int block) {
  return block % kOutRowBlocks * 64 + block / kOutRowBlocks * kOutRows;
}

// A stage holds kSlabs slabs. A slab is 128 bytes of K: the rows operand's tile, then the columns operand's.
constexpr int kSlabK = kRowBytes / kInBytes;
constexpr int kRowsOperandBytes = kTileRows * kRowBytes;
constexpr int kSlabBytes = kRowsOperandBytes + kLoadedColumns * kRowBytes;
constexpr int kStageBytes = kSlabs * kSlabBytes;

// The output leaves in chunks of 128 bytes a row. C can come in the same chunks, through kResidualSteps more
// stages after the tile's last step of K.
constexpr int kChunkColumns = kRowBytes / kOutBytes;
constexpr int kChunks = (kOutColumns + kChunkColumns - 1) / kChunkColumns;
constexpr int kStageChunks = kStageBytes / kRowsOperandBytes;

// Named barriers. For turns, each warpgroup has one.
constexpr int kStagesReadBarrier = 1;
constexpr int kStaggerBarrier = 1;  // A kernel has only one of the two.
constexpr int kFirstTurnBarrier = 2;

using Accumulators = Sum[kRowBlocks][kTileColumns / 2];

struct Position {
  int row;
  int column;
};

TT_DEVICE Position in_output(int row, int column) {
  return kSwapped ? Position{column, row} : Position{row, column};
}

// Where a thread's accumulator lies among its warp's 16 rows.
TT_DEVICE int row_of(int accumulator) { return lane_index() / 4 + 8 * (accumulator / 2 % 2); }
TT_DEVICE int column_of(int accumulator) {
  return 8 * (accumulator / 4) + 2 * (lane_index() % 4) + accumulator % 2;
}

TT_DEVICE u32 full_barrier(u32 stage) { return shared_base() + 8 * stage; }
TT_DEVICE u32 empty_barrier(u32 stage) { return shared_base() + 8 * (kMostStages + stage); }
TT_DEVICE u32 stage_address(u32 stage) { return shared_base() + kBarrierBytes + stage * kStageBytes; }
TT_DEVICE u32 staging_address(const GemmParams& params, int warp) {
  return stage_address(params.stages) + warp * params.staging_buffers * kStagingBufferBytes;
}
// A cluster's sums may reach past the stages, but only after the scales have been used.
TT_DEVICE u32 scales_address(const GemmParams& params) { return staging_address(params, 4 * kConsumers); }
TT_DEVICE u32 groups_address(const GemmParams& params) {
  return scales_address(params) + kScaleBuffers * kScaleBufferBytes;
}

struct Tile {
  int row;  // This and the column are those of the output, with swap_ab exchanged.
  int column;
  int batch;
  int b_matrix;      // The batch entry, or the group.
  int output_batch;  // Partial sums in global memory are further batch entries.
  int end_m;         // D's rows from here on are another group's, or do not exist.
  u32 first_step;
  u32 steps;

  TT_DEVICE int rows_matrix() const { return kSwapped ? b_matrix : batch; }
  TT_DEVICE int columns_matrix() const { return kSwapped ? batch : b_matrix; }

  // The nearest row of A and column of B that exist, for a position in the tile's part of each.
  TT_DEVICE int a_row(const GemmOutput& output, int position) const {
    return smaller(in_output(row, column).row + position, output.m - 1);
  }
  TT_DEVICE int b_column(const GemmOutput& output, int position) const {
    constexpr int kGates = kSwapped ? kOutRows : kOutColumns;
    const bool is_value = form::kGated && position >= kGates;
    return smaller(in_output(row, column).column + position - (is_value ? kGates : 0), output.n - 1) +
           (is_value ? output.n : 0);
  }
};

}  // namespace tt::hopper
