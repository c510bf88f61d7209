#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/gemm/hopper/family.hpp"

// What family.cpp and candidates.cpp need of each other.
namespace tiletune::hopper_space {

inline constexpr int kMostGemmParts = 64;  // The largest split_k.
inline constexpr int kMostPrefetchedSteps = 64;

bool has_wgmma_for(DataType type);

std::optional<std::string> why_not(const Target& target, const GemmProblem& problem,
                                   const HopperGemmConfig& config);
std::vector<HopperGemmConfig> gemm_candidates(const Target& target, const GemmProblem& problem);
std::vector<HopperGemmConfig> gemm_settlings(const Target& target, const GemmProblem& problem,
                                             const HopperGemmConfig& config);

}  // namespace tiletune::hopper_space
