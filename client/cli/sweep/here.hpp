#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "client/cli/command.hpp"

namespace tiletune::sweep {

// Runs the sweep on this machine's devices, starting from what the daemon knows and sending it the results.
// `body` is as for POST /v1/sweeps. Returns how it ended, in the form of GET /v1/sweeps/ID.
nlohmann::json sweep_here(Invocation& invocation, const std::string& body);

}  // namespace tiletune::sweep
