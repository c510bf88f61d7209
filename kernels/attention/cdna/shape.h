#pragma once

#include "kernels/arch/cdna.h"
#include "kernels/attention/cdna/params.h"

// What follows from the constants in `config`, which plan.cpp writes ahead of this text.
//
// Both products are transposed: keys times queries, and then values times weights. So a lane belongs to one
// row of queries throughout, and its scores are already where the second product wants its weights. The
// kGroups lanes of a row share out its keys and its output.
namespace tt {

using Params = CdnaAttentionParams;

constexpr Type kInType = Type(config::type);
constexpr Type kOutType = Type(config::out_type);
constexpr bool kIsFp8 = kInType >= Type::e4m3;
constexpr int kElementBytes = kIsFp8 ? 1 : 2;
constexpr Type kWeightType = !kIsFp8 ? kInType : kIsCdna4 ? Type::e4m3 : Type::e4m3fnuz;
constexpr int kWordElements = 4 / kElementBytes;
constexpr int kRowBytes = config::dim * kElementBytes;
constexpr int kThreads = config::waves * kWaveSize;
constexpr bool kDecodes = config::instruction_size == 16;
constexpr bool kIsPacked = config::packed_sequences != 0;
constexpr bool kIsPaged = config::page_shift != 0;

constexpr int kSide = config::instruction_size;
constexpr int kGroups = kWaveSize / kSide;
constexpr int kTileSums = kSide / kGroups;
constexpr int kKeyTiles = config::block_k / kSide;
constexpr int kOutTiles = config::dim / kSide;
constexpr int kLaneKeys = config::block_k / kGroups;
constexpr int kQueryWords = kRowBytes / kGroups / 4;
constexpr int kWeightWords = kLaneKeys / kWordElements;

using Sums = Vector<float, kTileSums>;

TT_DEVICE int lane_row() { return static_cast<u32>(lane_index()) % kSide; }
TT_DEVICE int lane_group() { return static_cast<u32>(lane_index()) / kSide; }

// A lane's sums come in runs of four. This is the key of its score, or the line of its output.
TT_DEVICE constexpr int place_of_sum(int index, int group) {
  return (index / 4 * kGroups + group) * 4 + index % 4;
}

// One MFMA. The order of the depth among a row's lanes does not matter, so long as both operands have it.
template <int kDepth, Type kRightType>
struct Product {
  static constexpr int kWords = kDepth / kGroups / kWordElements;

  static TT_DEVICE void add(Sums& sums, const u32* left, const u32* right) {
    WordVector<kWords> a;
    WordVector<kWords> b;
    TT_UNROLL
    for (int i = 0; i < kWords; ++i) {
      a[i] = left[i];
      b[i] = right[i];
    }
    sums = matrix_instruction<kSide, kDepth, kInType, kRightType>(a, b, sums);
  }
};

using Qk = Product<config::qk_depth, kInType>;
using Pv = Product<config::pv_depth, kWeightType>;

}  // namespace tt
