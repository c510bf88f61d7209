#include "kernels/user/elements.h"
#include "kernels/verify/grid.cuh"

TT_KERNEL(verify::kThreads) void check_buffer(const elements::CheckParams params) {
  using namespace verify;
  report(elements::check(params, thread_in_grid(), threads_in_grid()), params.findings);
}
