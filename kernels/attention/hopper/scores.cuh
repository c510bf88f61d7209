#pragma once

#include "kernels/arch/tanh.h"
#include "kernels/attention/hopper/softmax.cuh"

// What happens to scores between the first product and the softmax.
namespace tt::hopper {

// The factors on the first product.
class ScoreScale {
 public:
  TT_DEVICE explicit ScoreScale(const AttentionParams& params) {
    float scale = params.scale * (kHasBias && !kHasSoftcap ? 1 : kLog2E);
    if (kFp8 && params.q_scale != nullptr) scale *= *params.q_scale;
    if ((kFp8 || kWidens) && params.k_scale != nullptr) scale *= *params.k_scale;
    if constexpr (kHasSoftcap) {
      before_cap_ = 2 * __fdividef(scale, params.softcap);
      scale = params.softcap * (kHasBias ? 1 : kLog2E);
    }
    negates_ = !kHasBias && scale < 0;
    scale_ = kHasBias ? scale : (scale == 0 ? 1e-37F : fabsf(scale));
  }

  // The softmax needs a positive scale, so a negative one negates the scores instead.
  TT_DEVICE bool negates() const { return !kHasSoftcap && negates_; }
  TT_DEVICE float for_bias() const { return scale_; }
  TT_DEVICE float for_softmax() const { return kHasBias ? 1 : scale_; }

  TT_DEVICE void cap(Scores& scores) const {
    TT_UNROLL
    for (int i = 0; kHasSoftcap && i < kTileKeys / 2; ++i)
      scores[i] = tanh_of_exponent(scores[i] * before_cap_);
  }

 private:
  float scale_;
  float before_cap_ = 0;
  bool negates_;
};

// Hides all but the keys `seen`, of a tile whose first column is `tile_key`.
TT_DEVICE void mask_scores(Scores& scores, int half, KeyRange seen, int tile_key) {
  const int own_key = tile_key + 2 * (lane_index() % 4);
  const int begin = seen.begin - own_key;
  const int end = larger(seen.end, 0) - own_key;
  TT_UNROLL
  for (int i = 0; i < kTileKeys / 2; ++i) {
    const int column = 8 * (i / 4) + i % 2;
    if (row_half(i) == half && (column < begin || column >= end)) scores[i] = -infinity();
  }
}

// For a tile of keys that some row does not see whole. It uses the item's `query`, `queries` and `length`.
TT_DEVICE void mask_by_position(Scores& scores, const AttentionParams& params, const ScoreScale& scale,
                                const Item& item, int first_row, int tile_key) {
  if (scale.negates()) {
    TT_UNROLL
    for (int i = 0; i < kTileKeys / 2; ++i) scores[i] = -scores[i];
  }
  TT_UNROLL
  for (int half = 0; half < 2; ++half) {
    const u32 row = first_row + 8 * half;
    const KeyRange seen =
        keys_seen(params, item.queries, item.length, item.query + row % params.tiling.tile_queries);
    mask_scores(scores, half, seen, tile_key);
  }
}

// A tile of the bias or the mask has no rows for the heads or queries that share theirs.
TT_DEVICE u32 score_row(const ScheduledParams& params, u32 tile_row) {
  const Divisor& queries = params.tiling.tile_queries;
  const bool has_queries = (params.score_axes & 4) != 0;
  const u32 head = (params.score_axes & 1) != 0 ? tile_row / queries : 0;
  return has_queries ? head * queries.value + tile_row % queries : head;
}

TT_DEVICE void add_bias(Scores& scores, float scale, u32 tile, u32 row) {
  TT_UNROLL
  for (int step = 0; step < kTileKeys / 16; ++step) {
    u32 pairs[4];
    load_matrices<false>(
        pairs, tile + step / 4 * kQueryPanelBytes + swizzled(row, step % 4 * 32 + lane_index() / 16 * 16));
    TT_UNROLL
    for (int i = 0; i < 8; ++i) {
      const u32 bits = i % 2 == 0 ? pairs[i / 2] & 0xffff : pairs[i / 2] >> 16;
      scores[8 * step + i] = multiply_add(scores[8 * step + i], scale, decode(kOutType, bits));
    }
  }
}

// `hidden` is the score that comes out as minus infinity.
TT_DEVICE void apply_mask(Scores& scores, int half, float hidden, u32 tile, u32 row) {
  TT_UNROLL
  for (int column = 0; column < kTileKeys; column += 8) {
    const u32 pair = shared_at<u16>(tile + column / kRowBytes * kQueryPanelBytes +
                                    swizzled(row, column % kRowBytes + 2 * (lane_index() % 4)));
    if ((pair & 0xff) == 0) scores[column / 2 + 2 * half] = hidden;
    if ((pair & 0xff00) == 0) scores[column / 2 + 2 * half + 1] = hidden;
  }
}

}  // namespace tt::hopper
