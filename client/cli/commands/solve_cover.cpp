#include "client/cli/command.hpp"
#include "server/routes/cover_solver.hpp"

namespace tiletune {
namespace {

int run_solve_cover(Invocation& /*invocation*/) {
  run_cover_solver();
  return 0;
}

const AddCommand kSolveCover({
    .name = "solve-cover",
    .summary = "Find a smallest cover for a daemon, in a process that it can stop",
    .run = run_solve_cover,
    .hidden = true,
});

}  // namespace
}  // namespace tiletune
