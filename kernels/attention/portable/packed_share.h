#pragma once

#include "kernels/arch/common.h"
#include "kernels/attention/portable/packed_grid.h"

// Deals a packed problem's work out to blocks, by the lengths that are on the device.
namespace tt {

struct PackedShare {
  int index;  // Of the sequence.
  Sequence sequence;
  u32 row_tile;  // Within the sequence.
  u32 tile;      // Among those of all sequences.
  u32 part;
  u32 parts;  // 0 if there is nothing to do.
};

// Shares run through the sequences in order, and through each one's tiles from the last, as those take
// longest under a causal mask. All parts have about the same number of keys, so a long sequence has more of
// them.
//
// Tiles have kRows rows, and parts are measured in steps of kStep keys. Every lane of a wave must take part.
template <int kRows, int kStep>
class ShareFinder {
 public:
  // A query has `heads` rows. A window of 0 is none.
  TT_DEVICE ShareFinder(const PackedGrid& grid, u32 heads, int window)
      : grid_(grid), heads_(heads), window_(window) {
    if (grid.split > 1) part_steps_ = steps_of_a_part();
  }

  TT_DEVICE PackedShare find(u32 share) const {
    const Start start = grid_.tiles_each > 0 ? start_if_even(share) : search(share);
    const Sequence sequence = grid_.sequences.at(start.index);
    const u32 tiles = tiles_of(sequence);
    const u32 parts = parts_of(sequence);
    const u32 own_tile = (share - start.before.shares) / parts;
    const u32 part = (share - start.before.shares) % parts;
    const u32 tile = start.before.tiles + own_tile;
    // Sequences that overlap may need more than the grid has. A tile that lacked a part would never clear its
    // counter, so it is dropped whole.
    const bool exists = own_tile < tiles && tile < grid_.tiles && share - part + parts <= grid_.shares;
    return all_uniform({start.index, sequence, tiles - 1 - own_tile, tile, part, exists ? parts : 0});
  }

 private:
  static constexpr u32 kMostCount = 0x7fffffff;

  struct Counts {
    u32 tiles;
    u32 shares;

    TT_DEVICE Counts plus(Counts more) const {
      return {smaller(tiles + more.tiles, kMostCount), smaller(shares + more.shares, kMostCount)};
    }
  };

  struct Start {
    int index;
    Counts before;
  };

  // The compiler cannot tell that all lanes found the same, and AMD's buffers must be in scalar registers.
  static TT_DEVICE PackedShare all_uniform(const PackedShare& share) {
    auto words = bit_cast<Array<int, sizeof(PackedShare) / 4>>(share);
    TT_UNROLL
    for (int& word : words.items) word = uniform(word);
    return bit_cast<PackedShare>(words);
  }

  TT_DEVICE u32 tiles_of(const Sequence& sequence) const {
    return (sequence.queries * heads_ + kRows - 1) / kRows;
  }

  TT_DEVICE u32 steps_of(const Sequence& sequence) const {
    const u32 keys = sequence.keys;
    const u32 seen = window_ > 0 ? smaller(keys, static_cast<u32>(window_) + sequence.queries) : keys;
    return (seen + kStep - 1) / kStep;
  }

  // One block merges a tile's parts, so they must stay few.
  TT_DEVICE u32 parts_of(const Sequence& sequence) const {
    constexpr u32 kMostParts = 64;
    if (grid_.split == 1) return 1;
    const u32 parts = (steps_of(sequence) + part_steps_ - 1) / part_steps_;
    return smaller(larger(parts, 1U), larger(grid_.split, kMostParts));
  }

  TT_DEVICE u32 steps_of_a_part() const {
    constexpr u64 kFewestSteps = 2;
    u64 steps = 0;
    for (u32 index = lane_index(); index < grid_.count; index += kWaveSize) {
      const Sequence sequence = grid_.sequences.at(index);
      steps += u64{tiles_of(sequence)} * steps_of(sequence);
    }
    TT_UNROLL
    for (int bit = 1; bit < kWaveSize; bit *= 2) steps += shuffle_xor(steps, bit);
    const u32 parts = grid_.split * grid_.tiles;
    return smaller<u64>(larger((steps + parts - 1) / parts, kFewestSteps), kMostCount);
  }

  TT_DEVICE Start start_if_even(u32 share) const {
    const u32 index = share / grid_.tiles_each;
    return {static_cast<int>(index), {index * grid_.tiles_each, index * grid_.tiles_each}};
  }

  // The starts may be out of order, so the search adds up counts. Each lane takes a run of sequences, and the
  // run that holds the share is dealt out again. A share past the last finds the last sequence.
  TT_DEVICE Start search(u32 share) const {
    u32 first = 0;
    u32 end = grid_.count;
    Counts before{};
    TT_NO_UNROLL
    while (end - first > 1) {
      const u32 run = (end - first + kWaveSize - 1) / kWaveSize;
      const u32 own_first = first + lane_index() * run;
      const Counts through = before.plus(running_total(counts_of(own_first, smaller(own_first + run, end))));
      int lane = 0;
      TT_UNROLL
      for (int bit = kWaveSize / 2; bit > 0; bit /= 2) {
        if (shuffle(through.shares, lane + bit - 1) <= share) lane += bit;
      }
      lane = smaller<int>(lane, (end - first - 1) / run);
      const Counts earlier = shuffle(through, larger(lane - 1, 0));
      if (lane > 0) before = earlier;
      first += lane * run;
      end = smaller(first + run, end);
    }
    return {static_cast<int>(first), before};
  }

  TT_DEVICE Counts counts_of(u32 first, u32 end) const {
    Counts all{};
    for (u32 index = first; index < end; ++index) {
      const Sequence sequence = grid_.sequences.at(index);
      const u32 tiles = tiles_of(sequence);
      all = all.plus({tiles, static_cast<u32>(smaller<u64>(u64{tiles} * parts_of(sequence), kMostCount))});
    }
    return all;
  }

  static TT_DEVICE Counts running_total(Counts counts) {
    TT_UNROLL
    for (int distance = 1; distance < kWaveSize; distance *= 2) {
      const Counts earlier = shuffle(counts, larger(lane_index() - distance, 0));
      if (lane_index() >= distance) counts = counts.plus(earlier);
    }
    return counts;
  }

  const PackedGrid& grid_;
  u32 heads_;
  int window_;
  u32 part_steps_ = 1;
};

}  // namespace tt
