#pragma once

#include "kernels/space/portable_instruction.hpp"
#include "schemas/builtin_config.hpp"
#include "schemas/problem.hpp"

namespace tiletune::portable {

// What a config that applies comes to on a target.
struct GemmResources {
  Instruction instruction;
  int threads = 0;
  int shared_bytes = 0;
  int registers = 0;  // An estimate; the compiler has the last word.
};

GemmResources gemm_resources(const Target& target, const GemmProblem& problem, const GemmConfig& config);
std::optional<std::string> why_not(const Target& target, const GemmProblem& problem,
                                   const GemmConfig& config);
std::vector<GemmConfig> gemm_candidates(const Target& target, const GemmProblem& problem);

}  // namespace tiletune::portable
