#pragma once

#include <optional>

#include "kernels/attention/verify/batch.hpp"

namespace tiletune {

// Launch options beyond the problem itself. Sweeps use the defaults.
struct AttentionSetup {
  std::optional<AttentionLayout> layout;  // What the launcher is prepared for. Dense if absent.
  // In a dense problem, one per batch entry, or none. Keys past them hold NaN.
  std::vector<int32_t> key_lengths;
  bool input_scales = true;  // For i8 and 8-bit floats.
  // The bias and the mask hide all keys of the first row, and the first half of the keys of every row.
  bool masking_bias = false;
  // That bias is its type's lowest finite value, and not minus infinity.
  bool lowest_bias = false;
  // Uses nearly equal scores and positive values. Summing many small terms exposes a truncating accumulator.
  bool flat_softmax = false;
  uint64_t seed = 1;
  // Above this cost, only a sample of each head's rows is verified. 0 means about 0.3 s of work on the
  // device.
  double most_reference_flops = 0;
  // A packed problem's tables, which may hold anything. If absent, they hold `sample_lengths`. Queries, keys
  // and values of no sequence hold NaN. If sequences share a query, only writes out of bounds count as
  // faults.
  std::optional<PackedBatch> batch;
  // This sequence's or batch entry's inputs hold NaN, so its result may be anything.
  std::optional<int64_t> nan_sequence;
  // The operands have these sizes and strides, in place of those that the launcher is prepared for.
  std::optional<AttentionExtent> extent;
};

// For a packed problem with `g` sequences of these lengths, in contiguous tensors that just hold them.
AttentionSetup packed_setup(const AttentionProblem& problem, std::span<const SequenceLength> lengths,
                            uint64_t seed = 1);

}  // namespace tiletune
