#pragma once

#include <span>
#include <vector>

#include "kernels/attention/plan.hpp"

// The sequences on which a packed problem is verified and timed.
namespace tiletune {

struct SequenceLength {
  int32_t queries = 0;
  int32_t keys = 0;
};

// A packed problem's tables, as its kernel gets them. See `PackedSequences`.
struct PackedBatch {
  std::vector<int32_t> query_starts;
  std::vector<int32_t> key_starts;   // Without pages.
  std::vector<int32_t> key_lengths;  // With pages.
  std::vector<int32_t> block_table;  // With pages.
};

// Uneven lengths within the bounds of `dense_layout`, whose means are exactly the problem's. No sequence has
// fewer keys than queries, unless the means do. The seed decides only their order.
std::vector<SequenceLength> sample_lengths(const AttentionProblem& problem, uint64_t seed);

// The smallest bounds that hold these sequences.
SequenceBounds bounds_for(const AttentionProblem& problem, std::span<const SequenceLength> lengths);

// Lays the sequences end to end, and deals out the pages at random. The table's unused entries hold junk.
PackedBatch pack_batch(const AttentionProblem& problem, std::span<const SequenceLength> lengths,
                       const SequenceBounds& bounds, uint64_t seed);

}  // namespace tiletune
