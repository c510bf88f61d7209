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

class Producer {
 public:
  TT_DEVICE Producer(const GemmParams& params, const Schedule& schedule)
      : params_(params),
        schedule_(schedule),
        rows_(params.rows_map, schedule.column_in_cluster * params.rows_slice,
              params.first_cluster_row << schedule.row_in_cluster, params.output.n),
        columns_(params.columns_map, schedule.row_in_cluster * params.columns_slice,
                 ((1U << params.cluster_rows.value) - 1)
                     << (schedule.column_in_cluster * params.cluster_rows.value),
                 params.output.n) {
    if (has_work()) tile_ = schedule.tile(schedule.first_item);
  }

  // Memory idles between two kernels. L2 is coherent, so it may be filled while the previous one can still
  // write. One block fetches each tile.
  TT_DEVICE void prefetch() const {
    const u32 prefetched = smaller(params_.prefetched_steps, tile_.steps);
    TT_NO_UNROLL
    for (u32 slab = tile_.first_step * kSlabs; slab < (tile_.first_step + prefetched) * kSlabs; ++slab) {
      if (tile_.column < params_.cluster_columns * kOutColumns)
        rows_.prefetch(tile_.row, slab * kSlabK, rows_matrix());
      if (tile_.row < params_.cluster_rows.value * kOutRows)
        columns_.prefetch(tile_.column, slab * kSlabK, columns_matrix());
    }
  }

  TT_DEVICE void run() {
    if (!has_work()) return;
    wait_for_previous_kernel();
    for (u32 item = schedule_.first_item;;) {
      item += schedule_.item_stride;
      load_tile(item >= schedule_.items);
      if constexpr (kResidualSteps > 0) load_residual();
      if (item >= schedule_.items) break;
      tile_ = schedule_.tile(item);
    }

    // A block may not exit while others can still arrive on its barriers.
    if (schedule_.multicast_blocks > 1) {
      TT_NO_UNROLL
      for (u32 i = 0; i < params_.stages; ++i, cursor_.advance(params_.stages)) empty_stage();
    }
  }

 private:
  TT_DEVICE bool has_work() const { return !form::kGrouped || schedule_.first_item < schedule_.items; }
  TT_DEVICE int rows_matrix() const { return params_.rows_batched ? tile_.rows_matrix() : 0; }
  TT_DEVICE int columns_matrix() const { return params_.columns_batched ? tile_.columns_matrix() : 0; }

  // Waits until the cursor's stage may be filled, and returns the barrier that says when it has been.
  TT_DEVICE u32 empty_stage() const {
    barrier_wait(empty_barrier(cursor_.slot), cursor_.parity ^ 1);
    return full_barrier(cursor_.slot);
  }

  TT_DEVICE void load_tile(bool is_last) {
    TT_NO_UNROLL
    for (u32 step = 0; step < tile_.steps; ++step, cursor_.advance(params_.stages)) {
      const u32 full = empty_stage();
      barrier_expect(full, kStageBytes);
      TT_UNROLL
      for (int slab = 0; slab < kSlabs; ++slab) {
        const u32 to = stage_address(cursor_.slot) + slab * kSlabBytes;
        const int k = ((tile_.first_step + step) * kSlabs + slab) * kSlabK;
        rows_.load(to, tile_.row, k, rows_matrix(), full);
        columns_.load(to + kRowsOperandBytes, tile_.column, k, columns_matrix(), full);
      }
      if (is_last && tile_.steps - 1 - step <= params_.handover_steps) let_next_kernel_start();
    }
  }

  TT_DEVICE void load_residual() {
    const int batch = params_.output.c_batch_stride != 0 ? tile_.batch : 0;
    TT_UNROLL
    for (int first = 0; first < kChunks; first += kStageChunks, cursor_.advance(params_.stages)) {
      const int chunks = smaller(kStageChunks, kChunks - first);
      const u32 full = empty_stage();
      barrier_expect(full, chunks * kRowsOperandBytes);
      TT_UNROLL
      for (int chunk = 0; chunk < chunks; ++chunk) {
        load_box(stage_address(cursor_.slot) + chunk * kRowsOperandBytes, params_.c_map,
                 {tile_.column + (first + chunk) * kChunkColumns, tile_.row, batch, 0}, full);
      }
    }
  }

  const GemmParams& params_;
  const Schedule& schedule_;
  OperandSlice<kTileRows, kRowsTransposed, kGatedRows> rows_;
  OperandSlice<kLoadedColumns, kColumnsTransposed, kGatedColumns> columns_;
  Tile tile_{};
  RingCursor cursor_;
};

}  // namespace tt::hopper
