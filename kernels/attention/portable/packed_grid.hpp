#pragma once

#include <algorithm>
#include <bit>
#include <optional>
#include <string>

#include "kernels/attention/plan.hpp"
#include "kernels/attention/portable/packed_grid.h"

namespace tiletune {

// The logarithm of the page size, or 0 without pages. No sequence has 2^31 keys.
inline int page_shift(const AttentionProblem& problem) {
  return problem.is_paged() ? std::min(std::countr_zero<uint64_t>(problem.page_size), 31) : 0;
}

// How a config cuts up a packed problem. The portable and cdna families share it.
class PackedTiling {
 public:
  PackedTiling() = default;

  // A unit has `heads` heads in its rows, and a share has `share_blocks` blocks. Each split tile needs a
  // counter, so the keys stay whole if `largest` could have too many.
  PackedTiling(int64_t sequences, int64_t heads, int block_q, int split, int64_t share_blocks,
               const SequenceBounds& largest)
      : sequences_(sequences), heads_(heads), block_q_(block_q) {
    if (tiles(largest) <= static_cast<int64_t>(kScratchCounters) / share_blocks) split_ = split;
  }

  static std::optional<std::string> why_refused(int64_t heads, const SequenceBounds& bounds) {
    if (heads == 1 || bounds.query_tokens * heads <= int64_t{1} << 30) return std::nullopt;
    return "pack_heads takes at most 2^30 rows";
  }

  bool splits() const { return split_ > 1; }

  // Rounding up may add a part to each tile.
  int64_t shares(const SequenceBounds& bounds) const { return tiles(bounds) * (splits() ? split_ + 1 : 1); }

  tt::PackedGrid grid(const AttentionOperands& operands, const SequenceBounds& bounds) const {
    const bool is_even = !splits() && tiles(bounds) == sequences_ * tiles_each(bounds);
    return {.sequences = packed_sequences(operands, bounds),
            .count = static_cast<unsigned>(sequences_),
            .tiles_each = static_cast<unsigned>(is_even ? tiles_each(bounds) : 0),
            .tiles = static_cast<unsigned>(tiles(bounds)),
            .shares = static_cast<unsigned>(shares(bounds)),
            .split = static_cast<unsigned>(split_)};
  }

 private:
  int64_t tiles_each(const SequenceBounds& bounds) const {
    return ceil_div(std::min(bounds.most_queries, bounds.query_tokens) * heads_, block_q_);
  }

  // At worst, each sequence's last tile has one row.
  int64_t tiles(const SequenceBounds& bounds) const {
    return std::min(sequences_ * tiles_each(bounds),
                    (bounds.query_tokens * heads_ + sequences_ * (block_q_ - 1)) / block_q_);
  }

  int64_t sequences_ = 1;
  int64_t heads_ = 1;
  int block_q_ = 1;
  int split_ = 1;
};

}  // namespace tiletune
