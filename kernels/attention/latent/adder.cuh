#pragma once

#include "kernels/attention/latent/ring.cuh"

// A warpgroup that takes the second product for half of the output's columns.
namespace tt::latent {

class Adder {
 public:
  TT_DEVICE explicit Adder(int side) : side_(side), first_column_(side * (kDimV / 2)) {}

  TT_DEVICE void run() {
    for (u32 index = 0;; ++index) {
      wait_for_scorer();
      if (index > 0) store();
      const int tiles = from_queue(queued_item(index).tiles);
      release();
      if (tiles == 0) return;
      TT_NO_UNROLL
      for (int tile = 0; tile < tiles; ++tile) add_values(tile > 0);
    }
  }

 private:
  static constexpr int kProducts = kDimV / 2 / kProductColumns;

  TT_DEVICE void wait_for_scorer() const {
    barrier_wait(scored_barrier(cursor_.slot, side_), cursor_.parity);
  }

  TT_DEVICE void release() {
    __syncwarp();
    if (lane_index() < kCluster) {
      if (side_ == 0) barrier_arrive_mapped(in_block(late_free_barrier(cursor_.slot), lane_index()));
      barrier_arrive_mapped(in_block(early_free_barrier(cursor_.slot), lane_index()));
    }
    cursor_.advance(kStages);
  }

  TT_DEVICE void add_values(bool has_outputs) {
    wait_for_scorer();
    const float2 factors = corrections(cursor_.slot);
    if (__any_sync(0xffffffffU, factors.x != 1 || factors.y != 1)) {
      TT_UNROLL
      for (int i = 0; i < kDimV / 4; ++i)
        outputs_[i / (kProductColumns / 2)][i % (kProductColumns / 2)] *=
            row_half(i) == 0 ? factors.x : factors.y;
    }
    const Descriptor weights(rotary_part(cursor_.slot));
    const u32 own_early = early_part(cursor_.slot) + (first_column_ / 64 - kLatePanels) * kPanelBytes;
    const Descriptor first_values(side_ == 0 ? late_part(cursor_) : own_early, kPanelBytes);
    const Descriptor other_values(own_early, kPanelBytes);
    pin(outputs_);
    wgmma_begin();
    TT_UNROLL
    for (int step = 0; step < kStepKeys / 16; ++step) {
      TT_UNROLL
      for (int product = 0; product < kProducts; ++product) {
        const Descriptor& values = product == 0 ? first_values : other_values;
        multiply_pv(outputs_[product], weights.at(step * 32),
                    values.at(product * kProductColumns / 64 * kPanelBytes + step * 16 * kRowBytes),
                    step > 0 || has_outputs);
      }
    }
    wgmma_commit();
    wgmma_wait<0>();
    pin(outputs_);
    release();
  }

  TT_DEVICE void store() const {
    TT_UNROLL
    for (int half = 0; half < 2; ++half) {
      const RowEnd row = row_end(cursor_.slot, half);
      TT_UNROLL
      for (int product = 0; product < kProducts; ++product)
        store_outputs<kProductColumns>(row, first_column_ + product * kProductColumns, outputs_[product],
                                       half);
    }
    fence_for_async();
  }

  const int side_;
  const int first_column_;
  RingCursor cursor_;
  float outputs_[kProducts][kProductColumns / 2];
};

}  // namespace tt::latent
