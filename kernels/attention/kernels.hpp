#pragma once

#include "kernels/attention/cdna/family.hpp"
#include "kernels/attention/cpu/family.hpp"
#include "kernels/attention/hopper/family.hpp"
#include "kernels/attention/latent/family.hpp"
#include "kernels/attention/portable/family.hpp"
#include "kernels/space/operation_space.hpp"

namespace tiletune {

struct OperationHarness;

struct AttentionKernels {
  // Later families are faster where they apply.
  using Families = TypeList<CpuAttentionFamily, PortableAttentionFamily, HopperAttentionFamily,
                            CdnaAttentionFamily, LatentAttentionFamily>;

  static const OperationSpace& space();
  static const OperationHarness harness;
};

}  // namespace tiletune
