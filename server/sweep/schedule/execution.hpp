#pragma once

#include <stop_token>
#include <vector>

#include "db/store/sweep_queue.hpp"
#include "server/service/service.hpp"
#include "server/sweep/runners/device_runner.hpp"

namespace tiletune::sweep {

// Runs what is left of a sweep on the runners, which have been started with `stop`'s token, and stores how
// it ended. It stops by itself if another process cancels the sweep. Stopped from outside, the sweep is
// queued again.
void execute(Service& service, const SweepRow& sweep, const SweepOptions& options,
             std::vector<DeviceRunner>& device_runners, std::stop_source& stop);

}  // namespace tiletune::sweep
