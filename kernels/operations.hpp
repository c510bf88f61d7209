#pragma once

#include "kernels/attention/kernels.hpp"
#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm_gemm/kernels.hpp"

namespace tiletune {

// The operations that have built-in kernels. Each has a `space()` and a `harness`.
using BuiltinOperations = TypeList<GemmKernels, AttentionKernels, GemmGemmKernels>;

}  // namespace tiletune
