#pragma once

#include "kernels/attention/plan.hpp"
#include "kernels/space/family.hpp"

namespace tiletune {

struct LatentAttentionFamily;

// space/family.cpp says what each field means.
struct LatentAttentionConfig {
  using Family = LatentAttentionFamily;

  int block_q = 0;
  int block_k = 0;
  int cluster = 0;
  int ping_pong = 0;

  auto operator<=>(const LatentAttentionConfig&) const = default;
};

struct LatentAttentionFamily {
  using ProblemType = AttentionProblem;
  using Config = LatentAttentionConfig;

  static const FamilySpace<AttentionProblem, Config> space;
  static const AttentionPlan<Config> plan;
};

// The query heads in a block's tile: as many as fit, of those that share keys.
int latent_tile_heads(const AttentionProblem& problem);

}  // namespace tiletune
