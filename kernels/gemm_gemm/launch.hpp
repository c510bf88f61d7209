#pragma once

#include "kernels/gemm_gemm/kernels.hpp"
#include "kernels/runtime/family_dispatch.hpp"

namespace tiletune {

// Contiguous, aligned matrices: what a sweep times.
GemmGemmLayout dense_layout(const GemmGemmProblem& problem);

using GemmGemmDispatch = FamilyDispatch<GemmGemmKernels>;

}  // namespace tiletune
