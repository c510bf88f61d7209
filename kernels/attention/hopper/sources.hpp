#pragma once

#include "kernels/attention/hopper/family.hpp"
#include "kernels/attention/hopper/space/tile.hpp"
#include "kernels/runtime/prelude.hpp"

namespace tiletune {

// The constants that the headers of this folder are compiled behind.
Prelude hopper_attention_prelude(const AttentionProblem& problem, const HopperAttentionConfig& config,
                                 const HopperAttentionTile& tile);

KernelSource hopper_attention_source(const AttentionProblem& problem, const HopperAttentionConfig& config);
KernelSource hopper_merge_source(const AttentionProblem& problem);
KernelSource hopper_merge_shares_source(const AttentionProblem& problem);
KernelSource hopper_transpose_values_source();

}  // namespace tiletune
