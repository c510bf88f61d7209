#pragma once

#include <stop_token>

#include "server/service/service.hpp"
#include "server/sweep/runners/device_runner.hpp"
#include "server/sweep/schedule/budget.hpp"
#include "server/sweep/schedule/device_turns.hpp"
#include "server/sweep/schedule/recorder.hpp"
#include "server/sweep/schedule/task_board.hpp"

namespace tiletune::sweep {

// What the devices of one running sweep have in common.
struct SweepContext {
  Service& service;
  const SweepRow& sweep;
  const SweepOptions& options;
  Recorder& recorder;
  DeviceTurns& turns;
  std::stop_token stop;
};

// A runner that waited for its turn now describes another build or device, so its sweep needs a new plan.
struct RunnerChanged : std::exception {
  const char* what() const noexcept override { return "a runner has changed"; }
};

// This machine's, as a sweep's origins give it.
std::string host_name();

// One device's part in a sweep: it takes tasks from the board until none is left. If it throws DeviceFault,
// its task is back on the board. Also throws Stopped and RunnerChanged. `budget` may be null.
void run_device_loop(const SweepContext& context, DeviceRunner& device_runner, TaskBoard& board,
                     Budget* budget, size_t device);

}  // namespace tiletune::sweep
