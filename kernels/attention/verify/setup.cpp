#include "kernels/attention/verify/setup.hpp"

#include "kernels/attention/launch.hpp"

namespace tiletune {

AttentionSetup packed_setup(const AttentionProblem& problem, std::span<const SequenceLength> lengths,
                            uint64_t seed) {
  AttentionLayout layout = dense_layout(problem);
  layout.sequences = bounds_for(problem, lengths);
  return {.layout = layout, .seed = seed, .batch = pack_batch(problem, lengths, layout.sequences, seed)};
}

}  // namespace tiletune
