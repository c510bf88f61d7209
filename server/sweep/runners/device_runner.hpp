#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/service/service.hpp"
#include "server/sweep/options.hpp"
#include "server/sweep/runners/child_process.hpp"
#include "server/sweep/runners/locks.hpp"
#include "server/sweep/runners/runner.hpp"

namespace tiletune::sweep {

// How to start the runner for one device.
struct RunnerSpec {
  std::string name;       // "cuda:0", "source@cuda:0", "runner:2" or "runner:1@hip:3".
  std::string device;     // "cuda:0", or empty for a runner that finds its own.
  std::string uuid;       // Of that device.
  std::string partition;  // Which of the GPU's partitions it is, if any.
  Program program;
  // How many earlier runners have an identical command. Each counts as a separate device.
  int duplicate_index = 0;
};

// From --device, --runner and --kernel. The last two replace the built-in kernels, except that a daemon keeps
// those beside described ones. Throws InputError for a device that is not there.
std::vector<RunnerSpec> runner_specs(const ServiceOptions& options);

struct DeviceRunner {
  RunnerSpec spec;
  std::shared_ptr<Runner> runner;
  std::optional<RunnerInfo> info;  // None if the runner did not start.
  std::string fault;

  // The kernel set and device model. Runners of one kind can take over each other's sweeps, even after a
  // compiler upgrade.
  std::string kind() const;
  // The kind, timing method and builds. Runners in one lane give comparable times, and share a sweep's
  // problems.
  std::string lane() const;
  std::string label() const;
  std::string uuid() const { return spec.uuid.empty() ? info->uuid : spec.uuid; }
  LockIdentity lock_identity() const;
  bool is_chosen_by(const SweepOptions& options) const;
};

// The kernel set and the device that a lane's text names.
std::pair<std::string, DeviceKey> kind_of_lane(std::string_view lane);

// Starts the runners in parallel, and asks each to describe itself. Those already running are reused.
void start_runners(std::vector<DeviceRunner>& device_runners, Seconds timeout, const std::stop_token& stop);

}  // namespace tiletune::sweep
