#pragma once

#include <memory>

#include "server/sweep/runners/child_process.hpp"
#include "server/sweep/runners/runner.hpp"

namespace tiletune::sweep {

// A runner in a child process, which is restarted if it exits, hangs or breaks the protocol.
std::unique_ptr<Runner> make_process_runner(Program program, std::string name = "runner");

}  // namespace tiletune::sweep
