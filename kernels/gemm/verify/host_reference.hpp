#pragma once

#include "kernels/gemm/verify/reference.h"

namespace tiletune {

// The reference for memory that the host can read. It accumulates in double.
void host_reference(const verify::GemmReferenceParams& params);

}  // namespace tiletune
