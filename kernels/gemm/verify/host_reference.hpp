#pragma once

#include "kernels/gemm/verify/reference.h"

namespace tiletune {

// Computes the reference on the CPU, accumulating in double. The tensors must be in host-readable memory.
void host_reference(const verify::GemmReferenceParams& params);

}  // namespace tiletune
