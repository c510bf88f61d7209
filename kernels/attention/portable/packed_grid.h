#pragma once

#include "kernels/attention/sequences.h"

namespace tt {

// The blocks that one unit of heads has in a packed problem. Each takes a share: one part of the keys of one
// tile of rows. Only the device knows the lengths, so the counts are the most that they could need.
struct PackedGrid {
  PackedSequences sequences;
  unsigned count;       // Of sequences.
  unsigned tiles_each;  // Above 0, every sequence gets this many shares, and a block need not search.
  unsigned tiles;
  unsigned shares;
  unsigned split;  // The parts of a tile whose sequence has the mean length.
};

}  // namespace tt
