#pragma once

#include "kernels/gemm/plan.hpp"
#include "kernels/space/family.hpp"

namespace tiletune {

struct PortableGemmFamily;

// space/family.cpp says what each field means.
struct PortableGemmConfig {
  using Family = PortableGemmFamily;

  int block_m = 0;
  int block_n = 0;
  int block_k = 0;
  int waves_m = 0;
  int waves_n = 0;
  int instruction_rows = 0;
  int kpack = 0;
  int stages = 0;
  int split_k = 0;
  int group_m = 0;
  int xcd_order = 0;
  int waves_per_eu = 0;
  int lds_layout = 0;

  auto operator<=>(const PortableGemmConfig&) const = default;
};

struct PortableGemmFamily {
  using ProblemType = GemmProblem;
  using Config = PortableGemmConfig;

  static const FamilySpace<GemmProblem, Config> space;
  static const GemmPlan<Config> plan;
};

}  // namespace tiletune
