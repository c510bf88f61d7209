#pragma once

#include "kernels/attention/plan.hpp"
#include "kernels/space/family.hpp"

namespace tiletune {

struct PortableAttentionFamily;

// space/family.cpp says what each field means.
struct PortableAttentionConfig {
  using Family = PortableAttentionFamily;

  int block_q = 0;
  int block_k = 0;
  int block_dv = 0;
  int waves = 0;
  int qk_instruction = 0;
  int pv_instruction = 0;
  int stages = 0;
  int split_kv = 0;
  int pack_heads = 0;
  int waves_per_eu = 0;

  auto operator<=>(const PortableAttentionConfig&) const = default;
};

struct PortableAttentionFamily {
  using ProblemType = AttentionProblem;
  using Config = PortableAttentionConfig;

  static const FamilySpace<AttentionProblem, Config> space;
  static const AttentionPlan<Config> plan;
};

}  // namespace tiletune
