#pragma once

#include "kernels/gemm_gemm/plan.hpp"
#include "kernels/space/family.hpp"

namespace tiletune {

struct CpuGemmGemmFamily;

// space/family.cpp says what each field means.
struct CpuGemmGemmConfig {
  using Family = CpuGemmGemmFamily;

  int block_m = 0;
  int block_n = 0;
  int block_k = 0;
  int first_registers = 0;
  int second_registers = 0;

  auto operator<=>(const CpuGemmGemmConfig&) const = default;
};

struct CpuGemmGemmFamily {
  using ProblemType = GemmGemmProblem;
  using Config = CpuGemmGemmConfig;

  static const FamilySpace<GemmGemmProblem, Config> space;
  static const GemmGemmPlan<Config> plan;
};

}  // namespace tiletune
