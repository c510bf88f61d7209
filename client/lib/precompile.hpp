#pragma once

#include <vector>

#include "kernels/runtime/device.hpp"
#include "schemas/problem.hpp"

namespace tiletune {

struct PlannedSources {
  std::vector<KernelSource> sources;
  std::string warning;  // Why a daemon or database that was named gave no answer.
};

// The kernels that plans would compile for contiguous operands of the problem, from C or from Python. Some
// may repeat. Throws InputError if the library cannot launch the problem.
PlannedSources planned_sources(const DeviceInfo& device, const Problem& problem);

}  // namespace tiletune
