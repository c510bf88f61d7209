#pragma once

#include "kernels/attention/portable/space/resources.hpp"
#include "kernels/gemm_gemm/portable/family.hpp"

namespace tiletune::portable {

// The instructions of one size that either product can use, with attention's codes. The usual one is first.
std::vector<CodedInstruction> pair_instructions(const Target& target, DataType type, int size);

struct PairProduct {
  Instruction instruction;
  int pack = 1;  // Instructions that one read of shared memory feeds.
};

// What a config that applies comes to on a target.
struct PairResources {
  PairProduct first;
  PairProduct second;
  int threads = 0;
  int shared_bytes = 0;
  int registers = 0;  // An estimate; the compiler has the last word.
};

struct PairGrid {
  int64_t tiles_m = 1;
  int64_t tiles = 1;  // Of one batch entry.
  int64_t part_columns = 1;
  int64_t parts = 1;
};

PairResources pair_resources(const Target& target, const GemmGemmProblem& problem,
                             const PortableGemmGemmConfig& config);
PairGrid pair_grid(const GemmGemmProblem& problem, const PortableGemmGemmConfig& config);
std::optional<std::string> why_not(const Target& target, const GemmGemmProblem& problem,
                                   const PortableGemmGemmConfig& config);
std::vector<PortableGemmGemmConfig> pair_candidates(const Target& target, const GemmGemmProblem& problem);

}  // namespace tiletune::portable
