#pragma once

#include <memory>

#include "server/sweep/runners/child_process.hpp"
#include "server/sweep/runners/runner.hpp"

namespace tiletune::sweep {

// A runner in a child process, which is replaced when it exits, hangs or writes nonsense.
std::unique_ptr<Runner> make_process_runner(Program program);

}  // namespace tiletune::sweep
