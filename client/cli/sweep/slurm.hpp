#pragma once

#include <string>

#include "client/cli/command.hpp"

namespace tiletune::sweep {

// Runs the sweep as a job array, follows it and gathers its results. `body` is as for POST /v1/sweeps.
// Repeating the command reattaches to the same job. Returns the exit status.
int sweep_through_slurm(Invocation& invocation, const std::string& body);

}  // namespace tiletune::sweep
