#pragma once

#include <vector>

#include "server/service/service.hpp"
#include "server/sweep/runners/device_runner.hpp"

namespace tiletune::sweep {

// Adds the most requested problems of /v1/misses whose queries match one of the runners' devices.
void add_misses(Service& service, const std::vector<DeviceRunner>& device_runners, SweepOptions& options);

}  // namespace tiletune::sweep
