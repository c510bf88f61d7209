#pragma once

#include "kernels/gemm/cdna/tiles.h"

// Copies of one step from global to shared memory. `fetch` starts one, and `put` ends it. Lanes work out
// their offsets once, and a lane whose row is past the matrix gets one that is out of range. Where the
// threads outnumber the work, the rest repeat some of it.
namespace tt {

// The part of an operand that a block multiplies. `Order` is the Stripes of the tile's rows.
template <class Order>
struct Window {
  u32 line_bytes;
  u32 rows;
  int value_row;  // From a gate to its value.

  TT_DEVICE bool holds(u32 row) const { return static_cast<u32>(Order::output(row)) < rows; }
  TT_DEVICE u32 source(u32 row) const { return Order::source(row, value_row); }
};

// `fetch` loads zeros from a given depth on. With this one the compiler drops the check.
constexpr u32 kWholeStep = ~0U;

TT_DEVICE u32 only_if(bool is_inside, u32 offset) { return is_inside ? offset : kOutOfRange; }

TT_DEVICE constexpr int rounds_for(int work) { return (work + kThreads - 1) / kThreads; }

// The share of `kWork` that falls to a wave's first lane, or to any thread, in one round.
template <u32 kWork>
TT_DEVICE u32 work_of(u32 thread, int round) {
  const u32 index = thread + round * kThreads;
  return (round + 1) * kThreads <= kWork ? index : index % kWork;
}

// Whole chunks, written in the order of the lanes, so the tile's swizzle is applied to the source. On CDNA4
// they pass no register.
template <class TileLayout, bool kAlongDepth>
class ChunkCopy {
 public:
  using Tile = TileLayout;
  static constexpr int kChunks = Tile::kRows * kLineChunks * kSlices;
  static constexpr int kLoads = rounds_for(kChunks);
  using Held = Chunk[kLoads];

  template <class Order>
  explicit TT_DEVICE ChunkCopy(const Window<Order>& window) : first_lane_(wave_index() * kWaveSize) {
    TT_UNROLL
    for (int i = 0; i < kLoads; ++i) {
      const auto [row, depth] = position(i);
      const u32 offset = kAlongDepth ? window.source(row) * window.line_bytes + depth * kElementBytes
                                     : depth * window.line_bytes + window.source(row) * kElementBytes;
      offsets_[i] = only_if(window.holds(row), offset);
    }
  }

  TT_DEVICE void fetch(Held& held, u8* shared, u32 tile, const Buffer& buffer, u32 depth) const {
    TT_UNROLL
    for (int i = 0; i < kLoads; ++i) {
      const u32 offset = only_if(position(i).depth < depth, offsets_[i]);
      if constexpr (kIsCdna4) {
        load_directly(shared, tile + work_of<kChunks>(first_lane_, i) * kChunkBytes, buffer, offset);
      } else {
        held[i] = load_from<kChunkBytes>(buffer, offset);
      }
    }
  }

  TT_DEVICE void put(const Held& held, u8* tile) const {
    TT_UNROLL
    for (int i = 0; i < kLoads; ++i) {
      const auto words = bit_cast<Array<u32, 4>>(held[i]);
      store_words<kChunkBytes>(tile + work_of<kChunks>(thread_index(), i) * kChunkBytes, words.items);
    }
  }

 private:
  static TT_DEVICE Position position(int load) {
    return Tile::position_of(work_of<kChunks>(thread_index(), load));
  }

  u32 first_lane_;
  u32 offsets_[kLoads];
};

// For CDNA3, which has no transposing read. A lane loads four rows at each depth of a chunk, and transposes
// them in its registers.
template <int kRows>
class TransposingCopy {
 public:
  using Tile = DepthMajorTile<kRows, true>;
  static constexpr int kChunkDepth = kChunkBytes / 2;
  static constexpr int kUnits = kRows / 4 * kLineChunks * kSlices;
  static constexpr int kRounds = rounds_for(kUnits);
  static constexpr int kLoads = kRounds * kChunkDepth;
  using Held = WordVector<2>[kRounds][kChunkDepth];

  template <class Order>
  explicit TT_DEVICE TransposingCopy(const Window<Order>& window) : line_bytes_(window.line_bytes) {
    TT_UNROLL
    for (int i = 0; i < kRounds; ++i) {
      const auto [row, depth] = position(i);
      offsets_[i] = only_if(window.holds(row), depth * line_bytes_ + 2 * window.source(row));
    }
  }

  TT_DEVICE void fetch(Held& held, u8* /*shared*/, u32 /*tile*/, const Buffer& buffer, u32 depth) const {
    TT_UNROLL
    for (int i = 0; i < kRounds; ++i) {
      TT_UNROLL
      for (int line = 0; line < kChunkDepth; ++line) {
        const u32 offset = only_if(position(i).depth + line < depth, offsets_[i]);
        held[i][line] = load_from<8>(buffer, offset, line * line_bytes_);
      }
    }
  }

  TT_DEVICE void put(const Held& held, u8* tile) const {
    TT_UNROLL
    for (int i = 0; i < kRounds; ++i) {
      const u32 own = Tile::place_of(position(i).row, position(i).depth / kChunkDepth);
      TT_UNROLL
      for (int row = 0; row < 4; ++row) {
        u32 words[4];
        TT_UNROLL
        for (int pair = 0; pair < 4; ++pair) {
          const u32 first = held[i][2 * pair][row / 2];
          const u32 second = held[i][2 * pair + 1][row / 2];
          words[pair] = row % 2 == 0 ? low_halves(first, second) : high_halves(first, second);
        }
        store_words<kChunkBytes>(tile + (own ^ row * kChunkBytes) + row * kLineBytes, words);
      }
    }
  }

 private:
  static TT_DEVICE Position position(int round) {
    const u32 unit = work_of<kUnits>(thread_index(), round);
    return {unit % (kRows / 4) * 4, unit / (kRows / 4) * kChunkDepth};
  }

  u32 line_bytes_;
  u32 offsets_[kRounds];
};

template <int kRows, bool kAlongDepth>
using CopyFor = Choose<kAlongDepth, ChunkCopy<DepthMajorTile<kRows, false>, true>,
                       Choose<kIsCdna4, ChunkCopy<RowMajorTile<kRows>, false>, TransposingCopy<kRows>>>;

}  // namespace tt
