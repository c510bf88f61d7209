#pragma once

#include <string_view>

#include "kernels/attention/plan.hpp"

namespace tiletune {

// What a sweep times: contiguous, aligned [g, heads, rows, columns] tensors, or in a packed problem [tokens,
// heads, columns] and [pages, page_size, heads, columns].
AttentionLayout dense_layout(const AttentionProblem& problem);

// Why the config's family cannot take these pointers and strides, if it cannot.
std::optional<std::string> why_layout_refused(const AttentionProblem& problem, std::string_view perfconfig,
                                              const AttentionLayout& layout);

// Both throw InputError if the config does not apply. The device must be current for `prepare`.
std::vector<KernelSource> kernel_sources(const Target& target, const AttentionProblem& problem,
                                         std::string_view perfconfig, const AttentionLayout& layout);
std::unique_ptr<AttentionLauncher> prepare(Device& device, const AttentionProblem& problem,
                                           std::string_view perfconfig, const AttentionLayout& layout);

}  // namespace tiletune
