#pragma once

#include "kernels/arch/cdna.h"
#include "kernels/gemm/tiled/tile_writer.h"

// What follows from the constants in `config`, which plan.cpp writes ahead of this text.
namespace tt {

constexpr Type kTypeA = Type(config::a_type);
constexpr Type kTypeB = Type(config::b_type);
constexpr int kElementBytes = kTypeA == Type::f16 || kTypeA == Type::bf16 ? 2 : 1;
constexpr int kThreads = config::waves_m * config::waves_n * kWaveSize;

// A step of K is cut into slices of one cache line for each row, and a line into chunks.
constexpr int kLineBytes = 128;
constexpr int kChunkBytes = 16;
constexpr int kLineChunks = kLineBytes / kChunkBytes;
constexpr int kSliceDepth = kLineBytes / kElementBytes;
constexpr int kSlices = config::block_k / kSliceDepth;

constexpr int kFragmentRows = 16;
constexpr int kFragmentsM = config::block_m / config::waves_m / kFragmentRows;
constexpr int kFragmentsN = config::block_n / config::waves_n / kFragmentRows;

using Chunk = WordVector<4>;

// A lane's share of 16 rows of one slice: chunks `lane / 16` and `lane / 16 + 4` of row `lane % 16`. That is
// not the hardware's order of K, but both operands have it.
using Chunks = Array<Chunk, 2>;

// A slice is one block of scales deep. `scale` is that of the lane's sums, not of its chunks.
struct Fragment {
  Chunks chunks;
  float scale;
};

// A lane's share of 16x16 results: four columns from `4 * (lane / 16)`, in row `lane % 16`.
using Sum = Choose<kTypeA == Type::i8, i32, float>;
using Sums = Vector<Sum, 4>;
using WaveSums = Sums[kFragmentsM][kFragmentsN];

// The instructions that two fragments take.
constexpr int kFragmentParts = !kIsCdna4 ? 4 : kElementBytes == 2 || kTypeA == Type::i8 ? 2 : 1;

TT_DEVICE auto part_of(const Chunks& fragment, int part) {
  if constexpr (kFragmentParts == 1) {
    return __builtin_shufflevector(fragment[0], fragment[1], 0, 1, 2, 3, 4, 5, 6, 7);
  } else if constexpr (kFragmentParts == 2) {
    return fragment[part];
  } else {
    return WordVector<2>{fragment[part / 2][part % 2 * 2], fragment[part / 2][part % 2 * 2 + 1]};
  }
}

TT_DEVICE void multiply(Sums& sums, const Fragment& a, const Fragment& b, int part) {
  // B goes first, which transposes the result, so that a lane's sums lie along a row.
  sums = matrix_instruction<kFragmentRows, kSliceDepth / kFragmentParts, kTypeB, kTypeA>(
      part_of(b.chunks, part), part_of(a.chunks, part), sums);
}

TT_DEVICE int first_fragment_m() { return static_cast<u32>(wave_index()) / config::waves_n * kFragmentsM; }
TT_DEVICE int first_fragment_n() { return static_cast<u32>(wave_index()) % config::waves_n * kFragmentsN; }

// Where a lane's sums lie in the block's tile.
struct Lane {
  using Columns = LaneColumns<kFragmentsN, 4, kFragmentRows, kWaveSize - kFragmentRows>;
  static constexpr int kRows = kFragmentsM;

  static TT_DEVICE int first_row() { return first_fragment_m() * kFragmentRows + lane_index() % 16; }
  static TT_DEVICE int row(int r) { return r * kFragmentRows; }
  static TT_DEVICE int first_column() { return first_fragment_n() * kFragmentRows + lane_index() / 16 * 4; }
  static TT_DEVICE Sum sum(const WaveSums& sums, int r, int c) { return sums[r][c / 4][c % 4]; }
};

}  // namespace tt
