#pragma once

#include "kernels/gemm/portable/family.hpp"
#include "kernels/space/portable_instruction.hpp"

namespace tiletune::portable {

// What a config that applies comes to on a target.
struct GemmResources {
  Instruction instruction;
  int threads = 0;
  int shared_bytes = 0;
  int registers = 0;  // An estimate; the compiler has the last word.
};

// The columns side by side in a lane that are sure to share a block scale.
int scale_run(const GemmProblem& problem, const Instruction& instruction);

GemmResources gemm_resources(const Target& target, const GemmProblem& problem,
                             const PortableGemmConfig& config);
std::optional<std::string> why_not(const Target& target, const GemmProblem& problem,
                                   const PortableGemmConfig& config);
std::vector<PortableGemmConfig> gemm_candidates(const Target& target, const GemmProblem& problem);
std::vector<PortableGemmConfig> gemm_settlings(const Target& target, const GemmProblem& problem,
                                               const PortableGemmConfig& config);
TimeClues gemm_clues(const Target& target, const GemmProblem& problem, const PortableGemmConfig& config);

}  // namespace tiletune::portable
