#pragma once

#include "kernels/arch/tanh.h"
#include "kernels/attention/portable/products.h"

namespace tt {

constexpr float kLog2E = 1.44269504088896341F;

// Scores are exponents of two. With a bias they stay natural, as a mask of the lowest f32 would overflow.
constexpr float kScoreToLog2 = config::with_bias ? kLog2E : 1;
constexpr float kNaturalToScore = kLog2E / kScoreToLog2;

// Weights are at most 2^kWeightBoost. In 8 bits that keeps small ones from vanishing, and suits fnuz's 240.
// CDNA2's matrix cores take f16's subnormals for zero, which would drop a long tail of small weights.
#if defined(__gfx90a__)
constexpr float kWeightBoost = Pv::kLeftType == Type::f16 ? 15 : 0;
#else
constexpr float kWeightBoost = Pv::kLeftType >= Type::e4m3 ? 7 : 0;
#endif

// What to take from scores whose greatest is this. A row that has seen no key keeps weights of zero.
TT_DEVICE float base_for(float greatest) { return greatest == -infinity() ? 0 : greatest; }
TT_DEVICE float weight_of(float score, float base, float boost = 0) {
  const float power = (score - base) * kScoreToLog2;
  return fast_exp2(boost == 0 ? power : power + boost);
}

TT_DEVICE float scale_at(const float* scale) { return scale == nullptr ? 1 : *scale; }

// What the first product is multiplied by: it becomes a score, or the argument of the soft cap's tanh.
TT_DEVICE float score_factor(const Params& params) {
  const float scale = params.scale * scale_at(params.q_scale) * scale_at(params.k_scale);
  return config::softcap ? scale / params.softcap : scale * kNaturalToScore;
}

template <Type kType = kOutType>
TT_DEVICE float read_score_input(const Work& work, const HeadsTensor& tensor, int row, int key) {
  u32 bits;
  load_words<size_of(kType)>(&bits,
                             work.row_in(tensor, row) + smaller(key, work.length - 1) * tensor.column_bytes);
  return decode(kType, bits);
}

// Scales and caps the first product, adds the bias, and hides the keys that a row does not see.
TT_DEVICE void finish_scores(Scores& scores, const Scorer::Sums& sums, const Work& work, float factor,
                             int step_key) {
  const int first_key = step_key + wave_key();
  const int own_key = first_key + Qk::first_column();
  const bool is_masked = first_key < work.common.first || first_key + kWaveKeys > work.common.end;
  TT_UNROLL
  for (int index = 0; index < kRowSteps * Qk::kLaneRows; ++index) {
    const int i = index / Qk::kLaneRows;
    const int r = index % Qk::kLaneRows;
    TT_UNROLL
    for (int c = 0; c < kLaneKeys; ++c) {
      const int key = own_key + column_offset(c);
      const auto sum = sums[i][c / Qk::kLaneColumns][r * Qk::kLaneColumns + c % Qk::kLaneColumns];
      float score = factor * static_cast<float>(sum);
      if constexpr (config::with_scale != 0)
        score *= read_score_input(work, work.params.score_scale, lane_row(i, r), key);
      if constexpr (config::softcap != 0)
        score = accurate_tanh(score) * (work.params.softcap * kNaturalToScore);
      if constexpr (config::with_bias != 0)
        score += read_score_input(work, work.params.bias, lane_row(i, r), key);
      if constexpr (config::with_mask != 0) {
        if (read_score_input<Type::i8>(work, work.params.mask, lane_row(i, r), key) == 0) score = -infinity();
      }
      scores[i][r][c] = score;
    }
  }
  if (!is_masked) return;
  TT_UNROLL
  for (int index = 0; index < kRowSteps * Qk::kLaneRows; ++index) {
    const int i = index / Qk::kLaneRows;
    const int r = index % Qk::kLaneRows;
    const KeyRange seen = work.seen_by(lane_row(i, r));

    TT_UNROLL
    for (int c = 0; c < kLaneKeys; ++c) {
      const int offset = column_offset(c);
      if (offset < seen.first - own_key || offset >= seen.end - own_key) scores[i][r][c] = -infinity();
    }
  }
}

// The online softmax of a lane's rows.
struct RunningRows {
  float greatest[kRowSteps][Qk::kLaneRows];
  float sum[kRowSteps][Qk::kLaneRows] = {};  // The lane's own share, until `gather_sums`.
  Outputs outputs = {};

  TT_DEVICE RunningRows() {
    TT_UNROLL
    for (int index = 0; index < kRowSteps * Qk::kLaneRows; ++index)
      greatest[index / Qk::kLaneRows][index % Qk::kLaneRows] = -infinity();
  }

  // Turns scores into weights, and brings what is held to their base.
  TT_DEVICE void weigh(Scores& scores) {
    TT_UNROLL
    for (int index = 0; index < kRowSteps * Qk::kLaneRows; ++index) {
      const int i = index / Qk::kLaneRows;
      const int r = index % Qk::kLaneRows;
      float top = greatest[i][r];
      TT_UNROLL
      for (int c = 0; c < kLaneKeys; ++c) top = maximum(top, scores[i][r][c]);
      TT_UNROLL
      for (int bit = 1; bit < kWaveSize; bit *= 2) {
        if (bit & Qk::kRowLanes) top = maximum(top, shuffle_xor(top, bit));
      }
      const float base = base_for(top);
      const float shrink = weight_of(greatest[i][r], base);
      greatest[i][r] = top;
      sum[i][r] *= shrink;
      TT_UNROLL
      for (int c = 0; c < kLaneKeys; ++c) {
        scores[i][r][c] = weight_of(scores[i][r][c], base, kWeightBoost);
        sum[i][r] += scores[i][r][c];
      }
      TT_UNROLL
      for (int c = 0; c < kColumnSteps * Pv::kLaneColumns; ++c) {
        outputs[i][c / Pv::kLaneColumns][r * Pv::kLaneColumns + c % Pv::kLaneColumns] *= shrink;
      }
    }
  }

  TT_DEVICE void gather_sums() {
    TT_UNROLL
    for (int index = 0; index < kRowSteps * Qk::kLaneRows; ++index) {
      float& total = sum[index / Qk::kLaneRows][index % Qk::kLaneRows];
      TT_UNROLL
      for (int bit = 1; bit < kWaveSize; bit *= 2) {
        if (bit & Qk::kRowLanes) total += shuffle_xor(total, bit);
      }
    }
  }
};

}  // namespace tt
