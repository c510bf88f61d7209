#pragma once

#include "kernels/gemm/cdna/shape.h"

// How one step of an operand lies in shared memory. Each layout is read without bank conflicts. A read's
// address is a constant plus one of the lane's few `lane_place`s, which stay in registers.
namespace tt {

// An element of a step.
struct Position {
  u32 row;
  u32 depth;
};

// Lines along K, a slice after another. Chunks change places within their line. `kSkewed` also spreads rows
// that lie four apart, which a transposing copy writes together.
template <int kTileRows, bool kSkewed>
struct DepthMajorTile {
  static constexpr int kRows = kTileRows;

  static TT_DEVICE u32 swizzle(u32 row) { return row % 8 ^ (kSkewed ? row / 8 % 4 : 0); }

  static TT_DEVICE u32 place_of(u32 row, u32 chunk) {
    return (chunk / kLineChunks * kRows + row) * kLineBytes +
           (chunk % kLineChunks ^ swizzle(row)) * kChunkBytes;
  }

  // The first element of the tile's chunk number `index`.
  static TT_DEVICE Position position_of(u32 index) {
    const u32 line = index / kLineChunks;
    const u32 row = line % kRows;
    const u32 chunk = line / kRows * kLineChunks + (index % kLineChunks ^ swizzle(row));
    return {row, chunk * (kChunkBytes / kElementBytes)};
  }

  static TT_DEVICE constexpr int places_for(int /*fragments*/) { return kSkewed ? 4 : 2; }

  static TT_DEVICE u32 lane_place(u32 first_fragment, int index) {
    const u32 lane = lane_index();
    const u32 flipped = 4 * (index % 2) ^ swizzle(index / 2 * kFragmentRows);
    return place_of(first_fragment * kFragmentRows + lane % 16, lane / 16 ^ flipped);
  }

  static TT_DEVICE Chunks read(const u8* tile, const u32* places, int fragment, int slice) {
    const u8* lines = tile + (slice * kRows + fragment * kFragmentRows) * kLineBytes;
    Chunks chunks;
    TT_UNROLL
    for (int half = 0; half < 2; ++half) {
      u32 words[4];
      load_words<kChunkBytes>(words, lines + places[(kSkewed ? fragment % 2 * 2 : 0) + half]);
      chunks[half] = Chunk{words[0], words[1], words[2], words[3]};
    }
    return chunks;
  }
};

// Lines along M or N, for CDNA4's transposing reads of 16-bit elements. Half a wave reads 32 bytes from each
// of eight lines at once, so those lines are put side by side, and their fragments change places.
template <int kTileRows>
struct RowMajorTile {
  static constexpr int kRows = kTileRows;

  static TT_DEVICE Position position_of(u32 index) {
    const u32 line = index / (kPitch / kChunkBytes);
    const u32 chunk = index % (kPitch / kChunkBytes);
    return {(chunk ^ 2 * swizzle(line)) * (kChunkBytes / 2), exchange(line)};
  }

  static TT_DEVICE constexpr int places_for(int fragments) { return fragments; }

  static TT_DEVICE u32 lane_place(u32 first_fragment, int index) {
    const u32 lane = lane_index();
    const u32 line = exchange(lane / 16 * 8 + lane % 16 / 4);
    return line * kPitch + ((first_fragment + index) ^ swizzle(line)) * kFragmentBytes + lane % 4 * 8;
  }

  static TT_DEVICE Chunks read(const u8* tile, const u32* places, int fragment, int slice) {
    Chunks chunks;
    TT_UNROLL
    for (int half = 0; half < 2; ++half) {
      const u32 depth = slice * kSliceDepth + 32 * half;
      const WordVector<2> low = read_transposed(tile + exchange(depth) * kPitch + places[fragment]);
      const WordVector<2> high = read_transposed(tile + exchange(depth + 4) * kPitch + places[fragment]);
      chunks[half] = __builtin_shufflevector(low, high, 0, 1, 2, 3);
    }
    return chunks;
  }

 private:
  static constexpr u32 kPitch = 2 * kRows;
  static constexpr u32 kFragmentBytes = 2 * kFragmentRows;
  static constexpr u32 kSpan = smaller(lowest_bit(kRows / kFragmentRows), 8);

  // From a depth to its line, and back: bits 2 and 3 change places.
  static TT_DEVICE u32 exchange(u32 depth) { return (depth & ~12U) | (depth & 4) << 1 | (depth & 8) >> 1; }
  static TT_DEVICE u32 swizzle(u32 line) { return line / (8 / kSpan) % kSpan; }
};

}  // namespace tt
