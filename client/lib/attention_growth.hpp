#pragma once

#include "client/lib/attention_desc.hpp"

// How one plan serves launches of several lengths. See AttentionExtent.
namespace tiletune {

// The problem whose plan serves this one, unless this one was tuned.
AttentionProblem rounded_problem(const AttentionProblem& problem);

// The description to plan for, given the problem to plan for. It depends on the strides that change as a
// cache grows only through their alignment, so that a call gives the same bits whatever was called before it.
tiletune_attention_desc desc_to_plan(const tiletune_attention_desc& desc, const AttentionProblem& planned);

// Throws InputError unless a plan for `planned` can launch `actual`.
void check_fits(const DescribedAttention& actual, const DescribedAttention& planned);

}  // namespace tiletune
