#pragma once

#include "kernels/attention/plan.hpp"
#include "kernels/space/family.hpp"

namespace tiletune {

struct HopperAttentionFamily;

// space/family.cpp says what each field means.
struct HopperAttentionConfig {
  using Family = HopperAttentionFamily;

  int block_q = 0;
  int block_k = 0;
  int consumers = 0;
  int queries_in_registers = 0;
  int stages = 0;
  int split_kv = 0;
  int pack_heads = 0;
  int cluster = 0;
  int ping_pong = 0;
  int overlap = 0;

  auto operator<=>(const HopperAttentionConfig&) const = default;
};

struct HopperAttentionFamily {
  using ProblemType = AttentionProblem;
  using Config = HopperAttentionConfig;

  static const FamilySpace<AttentionProblem, Config> space;
  static const AttentionPlan<Config> plan;
};

}  // namespace tiletune
