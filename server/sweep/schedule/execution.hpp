#pragma once

#include <stop_token>
#include <vector>

#include "db/store/sweep_queue.hpp"
#include "server/service/service.hpp"
#include "server/sweep/runners/device_runner.hpp"
#include "server/sweep/schedule/device_turns.hpp"

namespace tiletune::sweep {

// Runs the rest of a sweep and stores how it ended. The runners must have been started with `stop`'s token,
// except those that wait for their turn. Each device is released as soon as its work is done.
// It stops by itself if another process cancels the sweep. If stopped through `stop`, it requeues the sweep.
void execute(Service& service, const SweepRow& sweep, const SweepOptions& options,
             std::vector<DeviceRunner>& device_runners, DeviceTurns& turns, std::stop_source& stop);

}  // namespace tiletune::sweep
