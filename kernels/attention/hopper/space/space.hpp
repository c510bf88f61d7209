#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/attention/hopper/family.hpp"
#include "kernels/attention/hopper/space/tile.hpp"

// What family.cpp, candidates.cpp and estimate.cpp need of each other.
namespace tiletune::hopper_space {

inline constexpr int kMostKeyParts = 256;  // The largest split_kv.

// Another batch of the same mean lengths may have one long sequence.
inline bool must_split_keys(const AttentionProblem& problem) {
  return problem.packed && problem.seq_q < problem.seq_k;
}

std::optional<std::string> why_not(const Target& target, const AttentionProblem& problem,
                                   const HopperAttentionConfig& config);
std::vector<HopperAttentionConfig> attention_candidates(const Target& target,
                                                        const AttentionProblem& problem);
std::vector<HopperAttentionConfig> attention_settlings(const Target& target, const AttentionProblem& problem,
                                                       const HopperAttentionConfig& config);

// The GPU works through the units in rounds, as many at once as it holds. This is how many are left for a
// last round that does not fill it. split_kv splits the keys of these units only.
int64_t last_round_units(const Target& target, const HopperAttentionConfig& config,
                         const HopperAttentionTile& tile);

// A rough time in clock cycles, for a config that applies. Its job is to order one problem's configs so that
// the fast ones come early.
double estimate_cycles(const Target& target, const AttentionProblem& problem,
                       const HopperAttentionConfig& config);

TimeClues attention_clues(const Target& target, const AttentionProblem& problem,
                          const HopperAttentionConfig& config);

}  // namespace tiletune::hopper_space
