#pragma once

#include "base/error.hpp"
#include "kernels/space/space.hpp"
#include "schemas/builtin_config.hpp"

namespace tiletune {

// The problem as the target's kernels see it. Throws InputError if the config cannot run it.
template <class ProblemType, class Config>
ProblemType require_applicable(const Target& target, const ProblemType& problem, const Config& config) {
  const std::string perfconfig = to_string(config);
  if (const auto reason = why_inapplicable(target, problem, perfconfig)) {
    throw InputError(perfconfig + " does not apply: " + *reason);
  }
  return std::get<ProblemType>(on_arch(Problem(problem), target.arch));
}

}  // namespace tiletune
