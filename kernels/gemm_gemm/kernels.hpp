#pragma once

#include "kernels/gemm_gemm/cpu/family.hpp"
#include "kernels/gemm_gemm/portable/family.hpp"
#include "kernels/space/operation_space.hpp"

namespace tiletune {

struct OperationHarness;

struct GemmGemmKernels {
  using Families = TypeList<CpuGemmGemmFamily, PortableGemmGemmFamily>;

  static const OperationSpace& space();
  static const OperationHarness harness;
};

}  // namespace tiletune
