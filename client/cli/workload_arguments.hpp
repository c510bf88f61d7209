#pragma once

#include <vector>

#include "client/cli/command.hpp"
#include "schemas/workload.hpp"

namespace tiletune {

inline constexpr Option kSkipNames{"--skip", "NAME,...",
                                   "unknown flags or columns that are no part of a problem"};
inline constexpr Option kCarryNames{"--carry", "NAME,...",
                                    "unknown flags or columns that tell problems apart"};

// The command's own options, followed by those that say how its files are read.
std::vector<Option> with_workload_options(std::vector<Option> own);

// Reads the FILE arguments, and warns of what it leaves out. See ProblemFileOptions for `arch`.
Workload read_workload_arguments(const Invocation& invocation, const std::string& arch);

}  // namespace tiletune
