#pragma once

#include "kernels/gemm/plan.hpp"
#include "kernels/space/family.hpp"

namespace tiletune {

struct CpuGemmFamily;

// space/family.cpp says what each field means.
struct CpuGemmConfig {
  using Family = CpuGemmFamily;

  int block_m = 0;
  int block_n = 0;
  int block_k = 0;
  int register_rows = 0;
  int register_vectors = 0;

  auto operator<=>(const CpuGemmConfig&) const = default;
};

struct CpuGemmFamily {
  using ProblemType = GemmProblem;
  using Config = CpuGemmConfig;

  static const FamilySpace<GemmProblem, Config> space;
  static const GemmPlan<Config> plan;
};

}  // namespace tiletune
