#pragma once

#include "kernels/attention/hopper/epilogue.cuh"
#include "kernels/attention/hopper/promotion.cuh"
#include "kernels/attention/hopper/scores.cuh"

// A warpgroup's 64 rows. The prelude defines the two wgmmas, `multiply_qk` and `multiply_pv`.
//
// A step issues one tile's first product and the previous tile's second, and then takes the softmax. Steps
// run on from one item into the next, so the tensor cores have work while an item is stored.
namespace tt::hopper {

template <class Params>
class Consumer {
 public:
  // The previous kernel must have ended.
  TT_DEVICE Consumer(const Params& params, int warp)
      : params_(params), warp_(warp), turns_(warp / 4), promoted_(params), scale_(params) {}

  TT_DEVICE void run() {
    u32 index = index_of(0);
    if (kIsScheduled && !has_item(index)) return;
    start_item(index);
    first_step();
    for (u32 round = 1;; ++round) {
      TT_NO_UNROLL
      while (tiles_left_ > 0) step<false>(index);
      const u32 next = index_of(round);
      if (!has_item(next)) break;
      start_item(next);
      step<true>(index);
      index = next;
    }
    issue_pv();
    finish_pv();
    store(index, softmax_);
  }

 private:
  static constexpr int kQkInstructions = (kDimQk * kInBytes + 31) / 32;

  TT_DEVICE int first_row() const { return 16 * warp_ + lane_index() / 4; }

  TT_DEVICE u32 index_of(u32 round) const { return kIsScheduled ? round : item_index(params_, round); }
  TT_DEVICE Item item_of(u32 index) const {
    return kIsScheduled ? queued_item(index) : item_at(params_, index);
  }

  // A queued item may be read once its queries have arrived.
  TT_DEVICE bool has_item(u32 index) const {
    if constexpr (kIsScheduled) {
      barrier_wait(full_barrier(kQueries, queries_.slot), queries_.parity);
      return __any_sync(0xffffffffU, queued_item(index).tiles > 0);
    } else {
      return index < params_.items;
    }
  }

  TT_DEVICE void release(Ring ring, RingCursor& cursor) const {
    if (lane_index() < params_.tiling.cluster)
      barrier_arrive_mapped(in_block(empty_barrier(ring, cursor.slot), lane_index()));
    cursor.advance(params_.stages);
  }

  TT_DEVICE void release_queries() {
    if (lane_index() == 0) barrier_arrive(empty_barrier(kQueries, queries_.slot));
    queries_.advance(kQueryStages);
  }

  TT_DEVICE void start_item(u32 index) {
    item_ = item_of(index);
    tile_key_ = from_queue(item_.first_key);
    tiles_left_ = from_queue(item_.tiles);
    unmasked_ = {from_queue(item_.seen_by_all.begin), from_queue(item_.seen_by_all.end)};
    if (scale_.negates()) unmasked_ = {0, 0};
    if constexpr (!kIsScheduled) barrier_wait(full_barrier(kQueries, queries_.slot), queries_.parity);
    if constexpr (kQueriesInRegisters) {
      TT_UNROLL
      for (int i = 0; i < kQkInstructions; ++i) {
        load_matrices<false>(query_words_[i], query_tile(queries_.slot) + i / 4 * kQueryPanelBytes +
                                                  swizzled(16 * warp_ + lane_index() % 16,
                                                           i % 4 * 32 + lane_index() / 16 * 16));
      }
      fence_for_async();
      __syncwarp();
      release_queries();
    }
  }

  TT_DEVICE void wait_for_keys() const { barrier_wait(full_barrier(kKeys, keys_.slot), keys_.parity); }

  TT_DEVICE void issue_qk() {
    const Descriptor queries(query_tile(queries_.slot) + warp_ / 4 * 64 * kRowBytes);
    const Descriptor keys(key_tile(keys_.slot));
    wgmma_begin();
    TT_UNROLL
    for (int i = 0; i < kQkInstructions; ++i) {
      const u64 key_operand = keys.at(i / 4 * kKeyPanelBytes + i % 4 * 32);
      if constexpr (kQueriesInRegisters) {
        multiply_qk(scores_, query_words_[i], key_operand, i > 0);
      } else {
        multiply_qk(scores_, queries.at(i / 4 * kQueryPanelBytes + i % 4 * 32), key_operand, i > 0);
      }
    }
    wgmma_commit();
  }

  template <int kPending>
  TT_DEVICE void finish_qk() {
    wgmma_wait<kPending>();
    pin(scores_);
    if constexpr (kScorePanels == 0) release(kKeys, keys_);
    if (--tiles_left_ == 0 && !kQueriesInRegisters) release_queries();
  }

  TT_DEVICE void issue_pv() {
    barrier_wait(full_barrier(kValues, values_.slot), values_.parity);
    const Descriptor values(value_tile(values_.slot), kFp8 ? 16 : kValuePanelBytes);
    pin(weights_);
    pin(outputs_);
    wgmma_begin();
    TT_UNROLL
    for (int i = 0; i < kTileKeys / kKeysPerInstruction; ++i) {
      const int offset = kFp8 ? i / 4 * kValuePanelBytes + i % 4 * 32 : i * 16 * kRowBytes;
      multiply_pv(outputs_, weights_[i], values.at(offset), i > 0 || has_outputs_);
    }
    wgmma_commit();
    has_outputs_ = true;
  }

  TT_DEVICE void finish_pv() {
    wgmma_wait<0>();
    pin(outputs_);
    pin(weights_);
    release(kValues, values_);
  }

  TT_DEVICE void read_score_input() {
    const u32 tile = score_tile(keys_.slot);
    if constexpr (kHasBias) {
      add_bias(scores_, scale_.for_bias(), tile, score_row(params_, 16 * warp_ + lane_index() % 16));
    } else {
      const float hidden = scale_.negates() ? infinity() : -infinity();
      TT_UNROLL
      for (int half = 0; half < 2; ++half)
        apply_mask(scores_, half, hidden, tile, score_row(params_, first_row() + 8 * half));
    }
    fence_for_async();
    __syncwarp();
    release(kKeys, keys_);
  }

  template <bool kFirstTile>
  TT_DEVICE void follow_scores() {
    scale_.cap(scores_);
    if constexpr (kScorePanels > 0) read_score_input();
    if (tile_key_ < unmasked_.begin || tile_key_ + kTileKeys > unmasked_.end)
      mask_by_position(scores_, params_, scale_, item_, first_row(), tile_key_);
    tile_key_ -= kTileKeys;
    softmax_.follow<kFirstTile>(scores_, scale_.for_softmax());
  }

  TT_DEVICE void weigh_and_pack() {
    softmax_.weigh(scores_, scale_.for_softmax());
    pack_weights(weights_, scores_);
  }

  TT_DEVICE void first_step() {
    wait_for_keys();
    turns_.wait();
    issue_qk();
    turns_.pass();
    finish_qk<0>();
    follow_scores<true>();
    weigh_and_pack();
  }

  TT_DEVICE void store(u32 index, const Softmax& softmax) {
    if constexpr (kPromotes) promoted_.take_back(outputs_, softmax);
    store_item(params_, item_of(index), first_row(), softmax, outputs_);
    has_outputs_ = false;
  }

  // With kStartsItem, the keys are the new item's and the values end the item of this index.
  template <bool kStartsItem>
  TT_DEVICE void step(u32 index) {
    const Softmax earlier = softmax_;
    if constexpr (kStartsItem) softmax_ = {};
    wait_for_keys();
    turns_.wait();
    if constexpr (kOverlaps) {
      issue_qk();
      issue_pv();
      turns_.pass();
      finish_qk<1>();
      follow_scores<kStartsItem>();
      // ptxas packs 8-bit weights at full speed only if no wait comes between that and their exponentials.
      if constexpr (kFp8) {
        finish_pv();
        weigh_and_pack();
      } else {
        softmax_.weigh(scores_, scale_.for_softmax());
        finish_pv();
        pack_weights(weights_, scores_);
      }
      if constexpr (kStartsItem) store(index, earlier);
    } else {
      // Each part ends before the next begins, so that they can share registers.
      issue_pv();
      if constexpr (kStartsItem) turns_.pass();
      finish_pv();
      if constexpr (kStartsItem) store(index, earlier);
      issue_qk();
      if constexpr (!kStartsItem) turns_.pass();
      finish_qk<0>();
      follow_scores<kStartsItem>();
      weigh_and_pack();
    }
    if constexpr (!kStartsItem) {
      softmax_.correct(outputs_);
      if (kPromotes && promoted_.count_tile(outputs_, softmax_)) has_outputs_ = false;
    }
  }

  const Params& params_;
  const int warp_;
  Turns<kTakesTurns ? kConsumers : 1, 1> turns_;
  PromotedOutputs promoted_;
  RingCursor queries_;
  RingCursor keys_;
  RingCursor values_;
  const ScoreScale scale_;

  Item item_;
  int tile_key_;
  int tiles_left_;
  KeyRange unmasked_;
  bool has_outputs_ = false;

  Softmax softmax_;
  u32 query_words_[kQkInstructions][4];
  Scores scores_;
  Weights weights_;
  Outputs outputs_;
};

}  // namespace tt::hopper
