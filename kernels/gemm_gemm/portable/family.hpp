#pragma once

#include "kernels/gemm_gemm/plan.hpp"
#include "kernels/space/family.hpp"

namespace tiletune {

struct PortableGemmGemmFamily;

// space/family.cpp says what each field means.
struct PortableGemmGemmConfig {
  using Family = PortableGemmGemmFamily;

  int block_m = 0;
  int block_n = 0;
  int block_o = 0;
  int block_k = 0;
  int step_n = 0;
  int waves_m = 0;
  int waves_n = 0;
  int first_instruction = 0;
  int second_instruction = 0;
  int stages = 0;
  int split_n = 0;

  auto operator<=>(const PortableGemmGemmConfig&) const = default;
};

struct PortableGemmGemmFamily {
  using ProblemType = GemmGemmProblem;
  using Config = PortableGemmGemmConfig;

  static const FamilySpace<GemmGemmProblem, Config> space;
  static const GemmGemmPlan<Config> plan;
};

}  // namespace tiletune
