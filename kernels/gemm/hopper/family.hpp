#pragma once

#include "kernels/gemm/plan.hpp"
#include "kernels/space/family.hpp"

namespace tiletune {

struct HopperGemmFamily;

// space/family.cpp says what each field means.
struct HopperGemmConfig {
  using Family = HopperGemmFamily;

  int block_m = 0;
  int block_n = 0;
  int block_k = 0;
  int consumers = 0;
  int promoted_columns = 0;
  int prefetch_steps = 0;
  int stages = 0;
  int split_k = 0;
  int group_m = 0;
  int cluster_m = 0;
  int cluster_n = 0;
  int schedule = 0;
  int swap_ab = 0;
  int store_buffers = 0;

  auto operator<=>(const HopperGemmConfig&) const = default;
};

struct HopperGemmFamily {
  using ProblemType = GemmProblem;
  using Config = HopperGemmConfig;

  static const FamilySpace<GemmProblem, Config> space;
  static const GemmPlan<Config> plan;
};

}  // namespace tiletune
