#pragma once

#include "kernels/attention/hopper/scores.cuh"
#include "kernels/attention/latent/ring.cuh"

// The warpgroup that takes the first product and the softmax. Most columns of its queries stay in
// registers, which leaves shared memory for a third stage.
namespace tt::latent {

class Scorer {
 public:
  TT_DEVICE explicit Scorer(const ScheduledParams& params) : params_(params), scale_(params) {}

  TT_DEVICE void run() {
    for (u32 index = 0;; ++index) {
      barrier_wait(early_barrier(cursor_.slot), cursor_.parity);
      const Item& item = queued_item(index);
      const int tiles = from_queue(item.tiles);
      if (tiles > 0) keep_queries();
      if (index > 0) end_item(queued_item(index - 1));
      pass_on(false);
      if (tiles == 0) return;

      softmax_ = {};
      TT_NO_UNROLL
      for (int tile = 0; tile < tiles; ++tile) {
        multiply(kTakesTurns && tile > 0);
        weigh(item, item.first_key - tile * kStepKeys);
        pass_on(kTakesTurns && tile + 1 < tiles);
      }
    }
  }

 private:
  static constexpr int kStepsInRegisters = (kDimV - kLateColumns) / 16;

  TT_DEVICE static u32 step_offset(int step) { return step / 4 * kPanelBytes + step % 4 * 32; }
  TT_DEVICE static void sync() { named_sync(1, kWarpgroupThreads); }

  // The row that this lane gives ldmatrix and stmatrix, within a panel.
  TT_DEVICE static u32 own_row() {
    const u32 thread = unhoisted(thread_index());
    return swizzled(thread / 32 * 16 + thread % 16, thread & 16);
  }
  TT_DEVICE static u32 fragment(u32 row, int step) { return (row ^ step % 4 * 32) + step / 4 * kPanelBytes; }

  // An adder that is held back until the next first product ends has work for the tensor cores during the
  // softmax.
  TT_DEVICE void pass_on(bool holds_back) {
    fence_for_async();
    __syncwarp();
    if (lane_index() < (holds_back ? 1 : 2)) barrier_arrive(scored_barrier(cursor_.slot, lane_index()));
    cursor_.advance(kStages);
  }

  template <int kColumns>
  TT_DEVICE static void copy_own_rows(u32 to, u32 from, u32 row) {
    TT_UNROLL
    for (int step = 0; step < kColumns / 16; ++step) {
      u32 words[4];
      load_matrices<false>(words, from + fragment(row, step));
      store_matrices<false>(to + fragment(row, step), words);
    }
  }

  TT_DEVICE void keep_queries() {
    const u32 row = own_row();
    copy_own_rows<kRotaryColumns>(kept_queries() + kLatePanels * kPanelBytes, rotary_part(cursor_.slot), row);
    TT_UNROLL
    for (int step = 0; step < kStepsInRegisters; ++step)
      load_matrices<false>(queries_[step], early_part(cursor_.slot) + fragment(row, step));
    barrier_wait(late_barrier(cursor_.slot), cursor_.parity);
    copy_own_rows<kLateColumns>(kept_queries(), late_part(cursor_), row);
    fence_for_async();
    sync();
  }

  TT_DEVICE void end_item(const Item& item) const {
    TT_UNROLL
    for (int half = 0; half < 2; ++half) {
      const RowEnd row =
          end_row(params_, item, first_row() + 8 * half, softmax_.reference[half], softmax_.quad_sum(half));
      if (lane_index() % 4 == 0) row_end(cursor_.slot, half) = row;
    }
  }

  TT_DEVICE void multiply(bool has_held_back) {
    const Descriptor queries(kept_queries());
    const Descriptor early(early_part(cursor_.slot));
    const Descriptor late(late_part(cursor_));
    barrier_wait(early_barrier(cursor_.slot), cursor_.parity);
    wgmma_begin();
    TT_UNROLL
    for (int step = 0; step < kStepsInRegisters; ++step)
      multiply_qk(scores_, queries_[step], early.at(step_offset(step)), step > 0);
    TT_UNROLL
    for (int step = 0; step < kRotaryColumns / 16; ++step) {
      multiply_qk(scores_, queries.at(step_offset(kLateColumns / 16 + step)),
                  early.at(step_offset(kStepsInRegisters + step)), true);
    }
    wgmma_commit();
    barrier_wait(late_barrier(cursor_.slot), cursor_.parity);
    wgmma_begin();
    TT_UNROLL
    for (int step = 0; step < kLateColumns / 16; ++step)
      multiply_qk(scores_, queries.at(step_offset(step)), late.at(step_offset(step)), true);
    wgmma_commit();
    if (has_held_back && lane_index() == 0)
      barrier_arrive(scored_barrier(cursor_.slot == 0 ? kStages - 1 : cursor_.slot - 1, 1));
    wgmma_wait<0>();
    pin(scores_);
  }

  TT_DEVICE void weigh(const Item& item, int tile_key) {
    scale_.cap(scores_);
    if (scale_.negates() || tile_key < item.seen_by_all.begin || tile_key + kStepKeys > item.seen_by_all.end)
      mask_by_position(scores_, params_, scale_, item, first_row(), tile_key);
    softmax_.correction[0] = softmax_.correction[1] = 1;
    softmax_.follow<false>(scores_, scale_.for_softmax());
    if (lane_index() % 4 == 0) corrections(cursor_.slot) = {softmax_.correction[0], softmax_.correction[1]};
    softmax_.weigh(scores_, scale_.for_softmax());
    Weights weights;
    pack_weights(weights, scores_);
    // Each warp's product has read all of the keys that the weights replace.
    sync();
    const u32 row = own_row();
    TT_UNROLL
    for (int step = 0; step < kStepKeys / 16; ++step)
      store_matrices<false>(rotary_part(cursor_.slot) + fragment(row, step), weights[step]);
  }

  const ScheduledParams& params_;
  const ScoreScale scale_;
  RingCursor cursor_;
  Softmax softmax_;
  u32 queries_[kStepsInRegisters][4];
  Scores scores_;
};

}  // namespace tt::latent
