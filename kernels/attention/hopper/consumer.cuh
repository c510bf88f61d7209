#pragma once

#include "kernels/attention/hopper/epilogue.cuh"
#include "kernels/attention/hopper/promotion.cuh"

// A warpgroup's 64 rows. The prelude defines the two wgmmas, `multiply_qk` and `multiply_pv`.
//
// A step issues one tile's first product and the previous tile's second, and then takes the softmax. Steps
// run on from one item into the next, so the tensor cores have work while an item is stored.
namespace tt::hopper {

class Consumer {
 public:
  TT_DEVICE Consumer(const AttentionParams& params, int warp)
      : params_(params), warp_(warp), turns_(warp / 4), promoted_(params) {}

  TT_DEVICE void run() {
    wait_for_previous_kernel();
    read_scale();
    u32 index = item_index(params_, 0);
    start_item(index);
    first_step();
    for (u32 round = 1;; ++round) {
      TT_NO_UNROLL
      while (tiles_left_ > 0) step<false>(index);
      const u32 next = item_index(params_, round);
      if (next >= params_.items) break;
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

  TT_DEVICE void release(Ring ring, RingCursor& cursor) const {
    if (lane_index() < params_.tiling.cluster)
      barrier_arrive_mapped(in_block(empty_barrier(ring, cursor.slot), lane_index()));
    cursor.advance(params_.stages);
  }

  TT_DEVICE void release_queries() {
    if (lane_index() == 0) barrier_arrive(empty_barrier(kQueries, queries_.slot));
    queries_.advance(kQueryStages);
  }

  // The softmax needs a positive scale, so a negative one negates the scores instead.
  TT_DEVICE void read_scale() {
    constexpr float kLog2E = 1.44269504F;
    float scale = params_.scale * kLog2E;
    if (kFp8 && params_.q_scale != nullptr) scale *= *params_.q_scale;
    if (kFp8 && params_.k_scale != nullptr) scale *= *params_.k_scale;
    negates_ = scale < 0;
    scale_ = scale == 0 ? 1e-37F : fabsf(scale);
  }

  TT_DEVICE void start_item(u32 index) {
    const Item item = item_at(params_, index);
    query_ = item.query;
    length_ = item.length;
    tile_key_ = item.first_key;
    tiles_left_ = item.tiles;
    unmasked_ = negates_ ? KeyRange{0, 0} : item.seen_by_all;
    barrier_wait(full_barrier(kQueries, queries_.slot), queries_.parity);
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
    release(kKeys, keys_);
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

  template <bool kFirstTile>
  TT_DEVICE void follow_scores() {
    if (tile_key_ < unmasked_.begin || tile_key_ + kTileKeys > unmasked_.end) {
      if (negates_) {
        TT_UNROLL
        for (int i = 0; i < kTileKeys / 2; ++i) scores_[i] = -scores_[i];
      }
      TT_UNROLL
      for (int half = 0; half < 2; ++half) {
        const int query = query_ + static_cast<u32>(first_row() + 8 * half) % params_.tiling.tile_queries;
        mask_scores(scores_, half, keys_seen(params_, length_, query), tile_key_);
      }
    }
    tile_key_ -= kTileKeys;
    softmax_.follow<kFirstTile>(scores_, scale_);
  }

  TT_DEVICE void weigh_and_pack() {
    softmax_.weigh(scores_, scale_);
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
    store_item(params_, item_at(params_, index), first_row(), softmax, outputs_);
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
        softmax_.weigh(scores_, scale_);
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

  const AttentionParams& params_;
  const int warp_;
  Turns<kTakesTurns ? kConsumers : 1, 1> turns_;
  PromotedOutputs promoted_;
  RingCursor queries_;
  RingCursor keys_;
  RingCursor values_;
  float scale_;
  bool negates_;

  int query_;
  int length_;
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
