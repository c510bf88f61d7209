#pragma once

#include "kernels/attention/hopper/family.hpp"
#include "kernels/runtime/kernel_source.hpp"

namespace tiletune {

KernelSource hopper_attention_source(const AttentionProblem& problem, const HopperAttentionConfig& config);
KernelSource hopper_merge_source(const AttentionProblem& problem);
KernelSource hopper_transpose_values_source();

}  // namespace tiletune
