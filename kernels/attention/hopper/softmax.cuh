#pragma once

#include "kernels/attention/hopper/item.cuh"

// The online softmax of a thread's two rows. The four lanes of a quad share each row.
namespace tt::hopper {

constexpr int kKeysPerInstruction = 32 / kInBytes;

using Scores = float[kTileKeys / 2];
using Weights = u32[kTileKeys / kKeysPerInstruction][4];
using Outputs = float[(kDimV + kOnes) / 2];

TT_DEVICE int row_half(int accumulator) { return accumulator / 2 % 2; }

// The casts are inside the asm, where the compiler does not make copies of the registers for them.
TT_DEVICE float greatest_as_integers(float first, float second, float third) {
  float greatest;
  asm("{ .reg .s32 a, b, c; mov.b32 a, %1; mov.b32 b, %2; mov.b32 c, %3;\n"
      "max.s32 a, a, b; max.s32 a, a, c; mov.b32 %0, a; }"
      : "=f"(greatest)
      : "f"(first), "f"(second), "f"(third));
  return greatest;
}

// Weights are exp2(score - reference). The reference follows a row's greatest score only when a weight would
// otherwise outgrow its type, so most tiles need neither shuffles nor a rescaled output.
struct Softmax {
  // e4m3 reaches 2^8.8, and its weights are kept high because it has little range below them.
  static constexpr float kGreatestExponent = 8.75F;
  static constexpr float kExponentAfterMove = kFp8 ? 6 : 0;

  // With a bias, scores come scaled and the reference stays in their unit. Masks are often the lowest bf16,
  // which would overflow in any other, and only an exact difference keeps their weights finite.
  static constexpr float kReferenceToLog2 = kHasBias ? kLog2E : 1;
  static constexpr float kNoReference = kHasBias ? -3.4028234e38F : -1e38F;

  // Finite, so that a row with no key so far gives weights of 0 and not NaN.
  float reference[2] = {kNoReference, kNoReference};
  float sum[2] = {0, 0};
  float correction[2] = {1, 1};
  bool moved = false;

  TT_DEVICE float exponent(float score, float scale, int half) const {
    return kHasBias ? (score - reference[half]) * kLog2E : multiply_add(score, scale, -reference[half]);
  }

  TT_DEVICE bool outgrows(float score, float scale, int half) const {
    return exponent(score, scale, half) > kGreatestExponent;
  }

  // A bound at half the cost of the greatest score: integers have a maximum of three, and positive floats
  // order as integers do.
  TT_DEVICE bool may_outgrow(const Scores& scores, float scale) const {
    float bounds[4] = {};
    TT_UNROLL
    for (int i = 0; i < kTileKeys / 2; i += 2) {
      bounds[i / 2 % 4] = greatest_as_integers(bounds[i / 2 % 4], scores[i], scores[i + 1]);
    }
    return __any_sync(0xffffffffU, outgrows(maximum(bounds[0], bounds[2]), scale, 0) |
                                       outgrows(maximum(bounds[1], bounds[3]), scale, 1));
  }

  // Deciding for each row keeps its result independent of the rows beside it.
  TT_DEVICE void move_references(const Scores& scores, float scale) {
    float greatest[4] = {scores[0], scores[1], scores[2], scores[3]};
    TT_UNROLL
    for (int i = 4; i < kTileKeys / 2; ++i) greatest[i % 4] = maximum(greatest[i % 4], scores[i]);
    TT_UNROLL
    for (int half = 0; half < 2; ++half) {
      float top = maximum(greatest[2 * half], greatest[2 * half + 1]);
      top = maximum(top, __shfl_xor_sync(0xffffffffU, top, 1));
      top = maximum(top, __shfl_xor_sync(0xffffffffU, top, 2));
      const float next =
          outgrows(top, scale, half) ? multiply_add(top, scale, -kExponentAfterMove) : reference[half];
      correction[half] = fast_exp2((reference[half] - next) * kReferenceToLog2);
      sum[half] *= correction[half];
      reference[half] = next;
    }
  }

  // `scale` is positive, and brings scores to the reference's unit.
  template <bool kFirstTile>
  TT_DEVICE void follow(const Scores& scores, float scale) {
    moved = kFirstTile || may_outgrow(scores, scale);
    if (moved) move_references(scores, scale);
  }

  // Turns scores into weights.
  TT_DEVICE void weigh(Scores& scores, float scale) {
    TT_UNROLL
    for (int i = 0; i < kTileKeys / 2; ++i) {
      scores[i] = fast_exp2(exponent(scores[i], scale, row_half(i)));
      if (!kSumsByProduct) sum[row_half(i)] += scores[i];
    }
  }

  // Sums of weights leave the accumulator after every tile, as it would truncate a longer sum.
  TT_DEVICE void correct(Outputs& outputs) {
    if (moved) {
      TT_UNROLL
      for (int i = 0; i < (kDimV + kOnes) / 2; ++i) outputs[i] *= correction[row_half(i)];
    }
    if constexpr (kSumsByProduct) {
      TT_UNROLL
      for (int half = 0; half < 2; ++half) {
        sum[half] += outputs[kDimV / 2 + 2 * half];
        outputs[kDimV / 2 + 2 * half] = 0;
      }
    }
  }

  TT_DEVICE float quad_sum(int half) const {
    const float pair = sum[half] + __shfl_xor_sync(0xffffffffU, sum[half], 1);
    return pair + __shfl_xor_sync(0xffffffffU, pair, 2);
  }

  TT_DEVICE float row_sum(const Outputs& outputs, int half) const {
    if constexpr (kSumsByProduct) return sum[half] + outputs[kDimV / 2 + 2 * half];
    return quad_sum(half);
  }
};

TT_DEVICE u32 encode_e4m3(float low, float high) {
  u16 pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(low), "f"(high));
  return pair;
}

// The first product leaves a lane pairs of keys, and an fp8 operand wants runs of four. The values' keys
// were reordered to match, so the weights stay in their lanes.
TT_DEVICE void pack_weights(Weights& weights, const Scores& scores) {
  TT_UNROLL
  for (int word = 0; word < kTileKeys / kKeysPerInstruction * 4; ++word) {
    if constexpr (kFp8) {
      const int i = word / 2 * 8 + word % 2 * 2;
      weights[word / 4][word % 4] =
          encode_e4m3(scores[i], scores[i + 1]) | encode_e4m3(scores[i + 4], scores[i + 5]) << 16;
    } else {
      weights[word / 4][word % 4] = encode_pair(kSecondType, scores[2 * word], scores[2 * word + 1]);
    }
  }
}

}  // namespace tt::hopper
