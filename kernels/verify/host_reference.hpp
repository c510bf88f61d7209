#pragma once

#include "kernels/attention/verify/reference.h"
#include "kernels/gemm/verify/reference.h"

namespace tiletune {

// The references for memory that the host can read. They accumulate in double.
void host_reference(const verify::GemmReferenceParams& params);
void host_reference(const verify::AttentionReferenceParams& params);

}  // namespace tiletune
