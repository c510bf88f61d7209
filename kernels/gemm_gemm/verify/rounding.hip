#include "kernels/gemm_gemm/verify/rounding.h"
#include "kernels/verify/double_math.cuh"
#include "kernels/verify/grid.cuh"

TT_KERNEL(verify::kThreads) void gemm_gemm_rounding(const verify::RoundingParams params) {
  using namespace verify;
  for (Index line = thread_in_grid(); line < params.lines; line += threads_in_grid())
    params.line_noise[line] = static_cast<float>(square_root(round_line(params, line)));
}
