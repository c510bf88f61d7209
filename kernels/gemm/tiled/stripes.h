#pragma once

#include "kernels/arch/base.h"

namespace tt {

// A gated tile takes B's columns in stripes of kWidth: gates, their values, the next gates, and so on. So a
// gate's sum ends up near its value's. A width of 0 is no gating. Columns count from the tile's first.
template <u32 kWidth>
struct Stripes {
  static TT_DEVICE constexpr bool is_value(u32 column) { return kWidth != 0 && (column & kWidth) != 0; }

  // The column of D that it is for.
  static TT_DEVICE constexpr int output(u32 column) {
    return static_cast<int>(kWidth == 0 ? column : (column / 2 & ~(kWidth - 1)) | (column & (kWidth - 1)));
  }

  // The column of B that it holds, where D has `n` columns.
  static TT_DEVICE constexpr int source(u32 column, int n) {
    return output(column) + (is_value(column) ? n : 0);
  }
};

// Where a lane's sums lie in a row of its block's tile: kRuns runs of kRun columns, kPitch apart. The lanes
// whose indices differ only in the bits kRowLanes fill the gaps.
template <int kRuns, int kRunColumns, int kPitch, int kRowLanes>
struct LaneColumns {
  static constexpr int kRun = kRunColumns;
  static constexpr int kCount = kRuns * kRun;

  // A gate's value is in the lane's next run. If runs cannot be paired, it is in lane `index ^ kValueLane`.
  static constexpr bool kPairsRuns = form::kGated && kRuns % 2 == 0;
  static constexpr bool kPairsLanes = form::kGated && !kPairsRuns;
  static constexpr int kValueLane = kRowLanes & ~(kRowLanes >> 1);
  using Order = Stripes<kPairsRuns ? kPitch : kPairsLanes ? kPitch / 2 : 0>;

  // From the lane's first column.
  static TT_DEVICE constexpr int offset(int index) { return index / kRun * kPitch + index % kRun; }
};

}  // namespace tt
