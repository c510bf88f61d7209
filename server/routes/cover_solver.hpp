#pragma once

#include "db/train/set_cover.hpp"
#include "server/service/message.hpp"

// CBC cannot be interrupted, and may take a minute. So where a client can go away, it runs in a child
// process.
namespace tiletune {

// It throws Interrupted if the request is abandoned.
CoverSolver cover_solver_for(const Request& request);

// The child process, which is the command `tiletune solve-cover`. It reads and writes one line of JSON.
void run_cover_solver();

}  // namespace tiletune
