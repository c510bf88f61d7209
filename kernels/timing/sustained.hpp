#pragma once

#include <vector>

#include "kernels/verify/verifier.hpp"

namespace tiletune {

// Launches without a break for `lead_in_seconds`, so that the device's clocks settle at what this kernel's
// power allows, and goes straight on to take the samples. Returns nanoseconds per launch. Caches are not
// flushed, as that would be a break, so these times cannot be compared with a Timer's.
std::vector<double> time_sustained(Workspace& workspace, const Candidate& candidate, int copies, int samples,
                                   double lead_in_seconds);

}  // namespace tiletune
