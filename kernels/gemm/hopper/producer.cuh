#pragma once

#include "kernels/gemm/hopper/schedule.cuh"

// The one thread that keeps the stages filled.
namespace tt::hopper {

// This block's share of an operand's tile. Blocks that need the same tile each load a slice for all of them.
// With K contiguous the slice is some of its rows, or of its gates and of its values. Otherwise the tile is
// panels of 64, sliced along K.
template <int kExtent, bool kTransposed, bool kGated>
class OperandSlice {
 public:
  TT_DEVICE OperandSlice(const TensorMap& map, u32 first_row, u32 blocks, int gates)
      : map_(map), first_row_(first_row), gates_(gates), blocks_((blocks & (blocks - 1)) != 0 ? blocks : 0) {}

  TT_DEVICE void load(u32 to, int start, int k, int batch, u32 barrier) const {
    TT_UNROLL
    for (int panel = 0; panel < kExtent; panel += kPanelExtent) {
      const u32 address = to + (panel + first_row_) * kRowBytes;
      if (blocks_ != 0) {
        multicast_box(address, map_, box(panel, start, k, batch), barrier, blocks_);
      } else {
        load_box(address, map_, box(panel, start, k, batch), barrier);
      }
    }
  }

  TT_DEVICE void prefetch(int start, int k, int batch) const {
    TT_UNROLL
    for (int panel = 0; panel < kExtent; panel += kPanelExtent)
      prefetch_box(map_, box(panel, start, k, batch));
  }

 private:
  static constexpr int kRunExtent = kGated ? kExtent / 2 : kExtent;
  static constexpr int kPanelExtent = kTransposed ? 64 : kRunExtent;

  TT_DEVICE Box box(int panel, int start, int k, int batch) const {
    const int line = start + panel % kRunExtent + panel / kRunExtent * gates_;
    return kTransposed ? Box{line, k + first_row_, batch, 0} : Box{k, line + first_row_, batch, 0};
  }

  const TensorMap& map_;
  int first_row_;
  int gates_;
  u16 blocks_;  // 0 where this block is the only one.
};

TT_DEVICE void load_residual(const GemmParams& params, const Tile& tile, RingCursor& cursor) {
  TT_UNROLL
  for (int first = 0; first < kChunks; first += kStageChunks, cursor.advance(params.stages)) {
    const int chunks = smaller(kStageChunks, kChunks - first);
    barrier_wait(empty_barrier(cursor.slot), cursor.parity ^ 1);
    barrier_expect(full_barrier(cursor.slot), chunks * kRowsOperandBytes);
    TT_UNROLL
    for (int chunk = 0; chunk < chunks; ++chunk) {
      load_box(stage_address(cursor.slot) + chunk * kRowsOperandBytes, params.c_map,
               {tile.column + (first + chunk) * kChunkColumns, tile.row,
                params.output.c_batch_stride != 0 ? tile.batch : 0, 0},
               full_barrier(cursor.slot));
    }
  }
}

TT_DEVICE void produce(const GemmParams& params, const Schedule& schedule) {
  if (form::kGrouped && schedule.first_item >= schedule.items) return;
  u32 same_rows = 0;
  TT_NO_UNROLL
  for (u32 i = 0; i < params.cluster_columns; ++i)
    same_rows |= 1U << (i * params.cluster_rows.value + schedule.row_in_cluster);
  const u32 same_columns = ((1U << params.cluster_rows.value) - 1)
                           << (schedule.column_in_cluster * params.cluster_rows.value);
  const OperandSlice<kTileRows, kRowsTransposed, kGatedRows> rows(
      params.rows_map, schedule.column_in_cluster * params.rows_slice, same_rows, params.output.n);
  const OperandSlice<kLoadedColumns, kColumnsTransposed, kGatedColumns> columns(
      params.columns_map, schedule.row_in_cluster * params.columns_slice, same_columns, params.output.n);

  Tile tile = schedule.tile(schedule.first_item);
  // Memory idles between two kernels. L2 is coherent, so it may be filled while the previous one can still
  // write. One block fetches each tile.
  const u32 prefetched = smaller(params.prefetched_steps, tile.steps);
  TT_NO_UNROLL
  for (u32 slab = tile.first_step * kSlabs; slab < (tile.first_step + prefetched) * kSlabs; ++slab) {
    if (tile.column < params.cluster_columns * kOutColumns)
      rows.prefetch(tile.row, slab * kSlabK, params.rows_batched ? tile.rows_matrix() : 0);
    if (tile.row < params.cluster_rows.value * kOutRows)
      columns.prefetch(tile.column, slab * kSlabK, params.columns_batched ? tile.columns_matrix() : 0);
  }
  wait_for_previous_kernel();

  RingCursor cursor;
  for (u32 item = schedule.first_item;;) {
    item += schedule.item_stride;

    TT_NO_UNROLL
    for (u32 step = 0; step < tile.steps; ++step, cursor.advance(params.stages)) {
      barrier_wait(empty_barrier(cursor.slot), cursor.parity ^ 1);
      const u32 full = full_barrier(cursor.slot);
      barrier_expect(full, kStageBytes);
      TT_UNROLL
      for (int slab = 0; slab < kSlabs; ++slab) {
        const u32 to = stage_address(cursor.slot) + slab * kSlabBytes;
        const int k = ((tile.first_step + step) * kSlabs + slab) * kSlabK;
        rows.load(to, tile.row, k, params.rows_batched ? tile.rows_matrix() : 0, full);
        columns.load(to + kRowsOperandBytes, tile.column, k,
                     params.columns_batched ? tile.columns_matrix() : 0, full);
      }
      if (item >= schedule.items && tile.steps - 1 - step <= params.handover_steps) let_next_kernel_start();
    }
    if constexpr (kResidualSteps > 0) load_residual(params, tile, cursor);
    if (item >= schedule.items) break;
    tile = schedule.tile(item);
  }

  // A block may not exit while others can still arrive on its barriers.
  if (schedule.multicast_blocks > 1) {
    for (u32 i = 0; i < params.stages; ++i, cursor.advance(params.stages)) {
      barrier_wait(empty_barrier(cursor.slot), cursor.parity ^ 1);
    }
  }
}

}  // namespace tt::hopper
