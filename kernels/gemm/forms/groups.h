#pragma once

#include "kernels/arch/common.h"
#include "kernels/gemm/forms/params.h"

// Reads a grouped gemm's ends, which are on the device and may hold anything.
namespace tt {

// One group's rows, and its rows of tiles counted over all groups.
struct GroupRows {
  int first_row;
  int end_row;
  int first_tile;
  int end_tile;
};

// Takes the groups a wave's worth at a time, one to each lane. Every lane of the wave must take part.
class GroupScan {
 public:
  // Gives group `first_group + lane`. Groups past the last are empty. `tiles_of` counts the tiles of so many
  // rows.
  template <class Count>
  TT_DEVICE GroupRows next(const FormParams& params, int m, int first_group, Count tiles_of) {
    const int group = first_group + lane_index();
    return next(group < params.groups ? params.group_ends[group] : 0, m, tiles_of);
  }

  // The same from the lane's end as it is stored, or 0 past the last group.
  template <class Count>
  TT_DEVICE GroupRows next(int stored_end, int m, Count tiles_of) {
    const int end =
        running(larger(smaller(stored_end, m), end_row_), [](int a, int b) { return larger(a, b); });
    const int before = shuffle(end, larger(lane_index() - 1, 0));
    const int first = lane_index() == 0 ? end_row_ : before;
    const int tiles = tiles_of(end - first);
    const int end_tile = end_tile_ + running(tiles, [](int a, int b) { return a + b; });
    end_row_ = shuffle(end, kWaveSize - 1);
    end_tile_ = shuffle(end_tile, kWaveSize - 1);
    return {first, end, end_tile - tiles, end_tile};
  }

  // Of the groups so far.
  TT_DEVICE int tiles() const { return end_tile_; }

 private:
  template <class Combine>
  TT_DEVICE static int running(int value, Combine combine) {
    TT_UNROLL
    for (int distance = 1; distance < kWaveSize; distance *= 2) {
      const int earlier = shuffle(value, larger(lane_index() - distance, 0));
      if (lane_index() >= distance) value = combine(earlier, value);
    }
    return value;
  }

  int end_row_ = 0;
  int end_tile_ = 0;
};

}  // namespace tt
