#pragma once

#include "kernels/arch/tanh.h"
#include "kernels/attention/cdna/operands.h"
#include "kernels/attention/cdna/work.h"

namespace tt {

constexpr float kLog2E = 1.44269504088896341F;

// A weight is 2^(factor * score - base). A new base gives the row's greatest score the power kFreshPower, and
// stands until some power would pass kMostPower. The 8-bit formats end at 448 and 240, and need all of their
// range to keep small weights from vanishing.
constexpr float kFreshPower = !kIsFp8 ? 0 : kIsCdna4 ? 7 : 6;
constexpr float kMostPower = kFreshPower + (kIsFp8 ? 1.75F : 8);

// The base of a row that has seen no key. It is finite, so that hidden keys get weights of zero and not NaN.
constexpr float kNoBase = -__FLT_MAX__;

// The sum is that of the weights.
struct Totals {
  float base = kNoBase;
  float sum = 0;
};

TT_DEVICE float scale_or_one(const float* scale) { return scale != nullptr ? *scale : 1; }

// A lane's share of one step of a row.
struct Scores {
  Sums tiles[kKeyTiles];

  TT_DEVICE float at(int index) const { return tiles[index / kTileSums][index % kTileSums]; }
  TT_DEVICE void set(int index, float score) { tiles[index / kTileSums][index % kTileSums] = score; }

  template <int kFirst = 0, int kEnd = kLaneKeys>
  TT_DEVICE float greatest(float top = -infinity()) const {
    TT_UNROLL
    for (int i = kFirst; i < kEnd; ++i) top = maximum(top, at(i));
    return top;
  }
};

// A lane's share of a row of queries, and of its online softmax.
class RunningRow {
 public:
  u32 query[kQueryWords];  // Of each kGroups chunks of 16 bytes, the lane's own.
  Sums outputs[kOutTiles] = {};
  Totals totals;  // The sum is the lane's own, until `finish_totals`.

  // The row is `first_row + lane_row()`, and it will be shown these keys.
  TT_DEVICE void start(const Work& work, int first_row, KeyRange keys) {
    const u8* source = work.row_in(work.params.q, first_row + lane_row()) + 16 * lane_group();
    TT_UNROLL
    for (int word = 0; word < kQueryWords; word += 4)
      load_words<16>(query + word, source + 4 * kGroups * word);
    const KeyRange seen = work.seen_by(first_row + lane_row());
    first_seen_ = seen.first - place_of_sum(0, lane_group());
    count_seen_ = larger(smaller(seen.end, keys.end) - seen.first, 0);
    unmasked_ = {work.seen_by(first_row + kSide - 1).first, smaller(work.seen_by(first_row).end, keys.end)};
    factor_ = work.params.scale * kLog2E;
    if constexpr (kIsFp8) take_scale(scale_or_one(work.params.q_scale) * scale_or_one(work.params.k_scale));
    if constexpr (config::softcap != 0) {
      cap_factor_ = factor_ / kLog2E / work.params.softcap;
      factor_ = larger(work.params.softcap * kLog2E, __FLT_MIN__);
    }
  }

  // Gives the greatest of `top` and these scores. With a soft cap, it first turns them into fractions of the
  // cap.
  template <int kFirst = 0, int kEnd = kLaneKeys>
  TT_DEVICE float cap_and_find_top(Scores& scores, float top = -infinity()) const {
    if constexpr (config::softcap != 0) {
      TT_UNROLL
      for (int i = kFirst; i < kEnd; ++i) scores.set(i, accurate_tanh(scores.at(i) * cap_factor_));
    }
    return scores.greatest<kFirst, kEnd>(top);
  }

  // Hides the keys that the row does not see, and makes sure that the base suits the rest. `top` is the
  // greatest of the scores. Few steps need either, so the others pay one comparison.
  TT_DEVICE void admit(Scores& scores, float top, int key) {
    if (__builtin_expect(!unmasked_.holds_step(key), false)) {
      const u32 first = static_cast<u32>(key) - first_seen_;
      TT_UNROLL
      for (int i = 0; i < kLaneKeys; ++i) {
        const bool is_seen = first + place_of_sum(i, 0) < count_seen_;
        scores.set(i, is_seen ? scores.at(i) : -infinity());
      }
      top = scores.greatest();
    }
    const u64 outgrown = __builtin_amdgcn_ballot_w64(power_of(top) > kMostPower);
    if (__builtin_expect((outgrown | has_origins_) != 0, false)) rebase(scores, top);
  }

  TT_DEVICE float power_of(float score) const { return multiply_add(score, factor_, -totals.base); }

  TT_DEVICE void finish_totals() {
    totals.base = multiply_add(origin_, factor_, totals.base);
    TT_UNROLL
    for (int bit = kSide; bit < kWaveSize; bit *= 2) totals.sum += shuffle_xor(totals.sum, bit);
  }

 private:
  // The factor must stay positive: the greatest score is found before it, and a hidden one is -infinity.
  TT_DEVICE void take_scale(float scale) {
    factor_ *= __builtin_fabsf(scale);
    if (factor_ < __FLT_MIN__) factor_ = __FLT_MIN__;
    // A zero keeps its sign, since CDNA3 takes a negative one for NaN.
    const u32 signs = scale < 0 ? 0x80808080 : 0;
    TT_UNROLL
    for (u32& word : query) word ^= ((word & 0x7f7f7f7f) + 0x7f7f7f7f) & signs;
  }

  // A vast base would be rounded by more than a weight can bear. Such a row takes its greatest score from the
  // others before it scales them, which is exact, and its wave comes here in every step to do so.
  TT_DEVICE void rebase(Scores& scores, float top) {
    constexpr float kVast = 1 << 20;
    TT_UNROLL
    for (int bit = kSide; bit < kWaveSize; bit *= 2) top = maximum(top, shuffle_xor(top, bit));
    const bool grows = power_of(top - origin_) > kFreshPower;
    const float origin = !grows ? origin_ : __builtin_fabsf(top * factor_) > kVast ? top : 0;
    const float base = grows ? multiply_add(top - origin, factor_, -kFreshPower) : totals.base;
    const float shrink = fast_exp2(multiply_add(origin_ - origin, factor_, totals.base - base));
    totals = {base, totals.sum * shrink};
    origin_ = origin;
    has_origins_ = __builtin_amdgcn_ballot_w64(origin != 0);
    TT_UNROLL
    for (Sums& tile : outputs) tile *= shrink;
    TT_UNROLL
    for (int i = 0; i < kLaneKeys; ++i) scores.set(i, scores.at(i) - origin);
  }

  float factor_;
  float cap_factor_;
  float origin_ = 0;
  u64 has_origins_ = 0;  // A bit for each lane.
  u32 first_seen_;       // Less the place of the lane's first key in a step.
  u32 count_seen_;
  KeyRange unmasked_;  // Seen by all rows of the wave.
};

// Turns a step's scores into packed weights. A tick works on three neighbours, each at another stage, so that
// none of its instructions waits for another.
class Weigher {
 public:
  static constexpr int kLag = 2;
  static constexpr int kTicks = kLaneKeys + kLag;

  u32 weights[kWeightWords];

  template <int kFirst = 0, int kEnd = kTicks>
  TT_DEVICE void run_ticks(RunningRow& row, const Scores& scores) {
    TT_UNROLL
    for (int tick = kFirst; tick < kEnd; ++tick) {
      if (const int i = tick - kLag; i >= 0) {
        row.totals.sum += values_[i];
        finish_here(row.totals.sum);
        if (i % 2 == 1) pack_weights(weights, i / 2, values_[i - 1], values_[i]);
      }
      if (const int i = tick - 1; i >= 0 && i < kLaneKeys) set(i, fast_exp2(values_[i]));
      if (tick < kLaneKeys) set(tick, row.power_of(scores.at(tick)));
    }
  }

 private:
  TT_DEVICE void set(int index, float value) {
    values_[index] = value;
    finish_here(value);
  }

  float values_[kLaneKeys];
};

}  // namespace tt
