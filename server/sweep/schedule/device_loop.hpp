#pragma once

#include <stop_token>

#include "server/service/service.hpp"
#include "server/sweep/runners/device_runner.hpp"
#include "server/sweep/schedule/recorder.hpp"
#include "server/sweep/schedule/task_board.hpp"

namespace tiletune::sweep {

// What the devices of one running sweep have in common.
struct SweepContext {
  Service& service;
  const SweepRow& sweep;
  const SweepOptions& options;
  Recorder& recorder;
  std::stop_token stop;
};

// One device's part in a sweep: it takes tasks from the board until none is left. If it throws DeviceFault,
// its task is back on the board. Also throws Stopped.
void run_device_loop(const SweepContext& context, DeviceRunner& device_runner, TaskBoard& board,
                     size_t device);

}  // namespace tiletune::sweep
