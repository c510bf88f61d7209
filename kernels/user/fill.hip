#include "kernels/user/elements.h"
#include "kernels/verify/grid.cuh"

TT_KERNEL(verify::kThreads) void fill_buffer(const elements::FillParams params) {
  elements::fill(params, verify::thread_in_grid(), verify::threads_in_grid());
}
