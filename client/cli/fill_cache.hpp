#pragma once

#include "client/cli/command.hpp"
#include "kernels/space/target.hpp"
#include "schemas/problem.hpp"

namespace tiletune {

// `tiletune compile --cache`: compiles what libtiletune would for the problems. Returns the exit status.
int fill_compile_cache(const Invocation& invocation, const Target& target,
                       const std::vector<Problem>& problems);

}  // namespace tiletune
