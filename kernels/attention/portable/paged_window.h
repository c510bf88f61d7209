#pragma once

#include "kernels/arch/tile_copy.h"
#include "kernels/attention/sequences.h"

namespace tt {

// A `Window` whose lines are a sequence's keys or values, in pages of 2^kPageShift. It moves by whole steps
// of kStep lines. Each move loads the step's page numbers, so they are there by the time that it is copied.
template <Type kElement, bool kLinesAlongDepth, int kPageShift, int kStep>
struct PagedWindow {
  static constexpr Type kType = kElement;
  static constexpr bool kAlongDepth = kLinesAlongDepth;
  static constexpr u32 kPageLines = 1U << kPageShift;
  static constexpr u32 kRunLines = kPageLines < kStep ? kPageLines : kStep;  // Of a step, in one page.
  static constexpr int kPages = kStep / kRunLines;

  const u8* corner;  // In page 0, line 0.
  i64 line_bytes;
  int rows;
  int depth;
  i64 page_bytes;
  const int* table;  // The sequence's row.
  u32 last_entry;
  int last_page;
  u32 first_line = 0;
  int pages[kPages] = {};  // As they are stored. Clamping them here would wait for their loads.

  TT_DEVICE PagedWindow from(int row, int k) const {
    PagedWindow moved = *this;
    moved.corner += (kAlongDepth ? k : row) * size_of(kType);
    moved.rows -= row;
    moved.depth -= k;
    moved.first_line += kAlongDepth ? row : k;
    TT_UNROLL
    for (int i = 0; i < kPages; ++i)
      moved.pages[i] = table[smaller(moved.first_line / kPageLines + i, last_entry)];
    return moved;
  }

  TT_DEVICE const u8* at(Place lane) const {
    const u32 line = (kPageLines > kStep ? first_line % kPageLines : 0) + lane.line % kRunLines;
    return corner + hidden(line * line_bytes + lane.element * size_of(kType));
  }

  // The two lines have no bit in common, so the choice of a page mostly folds away.
  TT_DEVICE const u8* after(const u8* lane_start, Place lane, Place step) const {
    const u32 own = lane.line / kRunLines | step.line / kRunLines;
    int page = pages[0];
    TT_UNROLL
    for (u32 i = 1; i < kPages; ++i) page = own == i ? pages[i] : page;
    const u32 valid_page = PackedSequences::clamp(page, last_page);
    return lane_start + valid_page * page_bytes +
           (step.line % kRunLines * line_bytes + step.element * size_of(kType));
  }
};

}  // namespace tt
