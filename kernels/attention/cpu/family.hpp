#pragma once

#include "kernels/attention/plan.hpp"
#include "kernels/space/family.hpp"

namespace tiletune {

struct CpuAttentionFamily;

// space/family.cpp says what each field means.
struct CpuAttentionConfig {
  using Family = CpuAttentionFamily;

  int block_q = 0;
  int block_k = 0;
  int qk_registers = 0;
  int pv_registers = 0;
  int pack_heads = 0;

  auto operator<=>(const CpuAttentionConfig&) const = default;
};

struct CpuAttentionFamily {
  using ProblemType = AttentionProblem;
  using Config = CpuAttentionConfig;

  static const FamilySpace<AttentionProblem, Config> space;
  static const AttentionPlan<Config> plan;
};

}  // namespace tiletune
