#pragma once

#include <string_view>

#include "kernels/gemm/plan.hpp"

namespace tiletune {

// Contiguous, aligned matrices and no C but the residual: what a sweep times.
GemmLayout dense_layout(const GemmProblem& problem);

// Both throw InputError if the config does not apply. The device must be current for `prepare`.
std::vector<KernelSource> kernel_sources(const Target& target, const GemmProblem& problem,
                                         std::string_view perfconfig, const GemmLayout& layout);
std::unique_ptr<GemmLauncher> prepare(Device& device, const GemmProblem& problem, std::string_view perfconfig,
                                      const GemmLayout& layout);

}  // namespace tiletune
