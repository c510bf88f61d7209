#pragma once

#include "client/lib/attention_desc.hpp"

// How one plan serves launches of several lengths. See AttentionExtent.
namespace tiletune {

// The description to plan for. It depends on the strides that change as a cache grows only through their
// alignment, so that a call gives the same bits whatever was called before it.
tiletune_attention_desc rounded_desc(const DeviceInfo& device, const tiletune_attention_desc& desc);

// Throws InputError unless a plan for `planned` can launch `actual`.
void check_fits(const DescribedAttention& actual, const DescribedAttention& planned);

}  // namespace tiletune
