#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <set>

#include "base/text.hpp"
#include "server/service/attached_devices.hpp"
#include "server/service/log.hpp"
#include "server/sweep/schedule/scheduler.hpp"

// How the scheduler finds, describes and starts its runners. scheduler.cpp has the queue of sweeps.
namespace tiletune::sweep {
namespace {

constexpr std::chrono::seconds kBetweenRetries{5};

bool has_started(const DeviceRunner& device_runner) { return device_runner.info.has_value(); }

// Registers the runner's builds, which makes the results of earlier builds stale.
void note_builds(Store& store, const RunnerInfo& info) {
  std::set<Op> ops;
  for (const auto& [op, build] : info.ops) ops.insert(op);
  const auto catalog = store.catalog();
  for (const History& history : catalog->histories) {
    // A kernel set's named operations may each have a runner and a build of their own.
    if (history.kernels == info.kernels && history.device == info.device && !is_named(history.op))
      ops.insert(history.op);
  }
  for (const Op& op : ops) store.note_build(info.setup(op), op, info.of(op).fields);
}

std::string wishes_of(const SweepOptions& options) {
  std::vector<std::string> wishes;
  wishes.reserve(options.devices.size() + 2);
  for (const std::string& device : options.devices) wishes.push_back("device " + excerpt(device));
  if (!options.arch.empty()) wishes.push_back("arch " + excerpt(options.arch));
  if (!options.kernels.empty()) wishes.push_back("kernels " + excerpt(options.kernels));
  return fmt::to_string(fmt::join(wishes, ", "));
}

}  // namespace

bool Scheduler::can_run(const std::vector<DeviceRunner>& device_runners, const SweepRow& sweep) {
  return std::ranges::any_of(device_runners, [&](const DeviceRunner& device_runner) {
    return device_runner.info && std::ranges::count(sweep.devices, device_runner.kind()) > 0;
  });
}

// The runners with their latest descriptions. They are asked again only as `ask_again` says.
std::vector<DeviceRunner> Scheduler::described_runners(Seconds timeout, AskAgain ask_again) {
  const std::lock_guard one_probe(probe_mutex_);
  std::vector<DeviceRunner> asked;
  bool is_first_answer = true;
  {
    const std::lock_guard lock(mutex_);
    is_first_answer = std::ranges::none_of(device_runners_, has_started);
    if (!is_first_answer && ask_again == AskAgain::if_none_works) return device_runners_;
    if (!is_first_answer)
      std::ranges::copy_if(device_runners_, std::back_inserter(asked), std::not_fn(has_started));
  }
  if (is_first_answer) {
    for (RunnerSpec& spec : runner_specs(service_.options())) asked.push_back({std::move(spec)});
  }
  start_runners(asked, timeout, probe_stop_.get_token());
  announce(asked);
  // An idle daemon holds no GPU. A command keeps its runners for the sweep that follows.
  for (DeviceRunner& device_runner : asked) {
    if (service_.options().daemon) device_runner.runner.reset();
  }
  if (!is_first_answer) remember(asked);
  const std::lock_guard lock(mutex_);
  if (is_first_answer) device_runners_ = std::move(asked);
  has_described_ = true;
  changed_.notify_all();
  return device_runners_;
}

void Scheduler::announce(const std::vector<DeviceRunner>& device_runners) {
  for (const DeviceRunner& device_runner : device_runners) {
    if (const std::optional<RunnerInfo>& info = device_runner.info) {
      note_builds(*service_.store(), *info);
      service_.part<AttachedDevices>().announce(device_runner.spec.name,
                                                {info->kernels, info->usual.build, info->device});
    } else if (service_.options().daemon) {
      log(LogLevel::warning, device_runner.fault);
    }
  }
}

// Updates the cached descriptions: a runner may have been fixed or upgraded since the daemon started.
void Scheduler::remember(const std::vector<DeviceRunner>& device_runners) {
  const std::lock_guard lock(mutex_);
  for (DeviceRunner& known : device_runners_) {
    for (const DeviceRunner& device_runner : device_runners) {
      if (device_runner.info && device_runner.spec.name == known.spec.name) known.info = device_runner.info;
    }
  }
}

std::vector<DeviceRunner> Scheduler::chosen_runners(const SweepOptions& options) {
  std::vector<DeviceRunner> device_runners =
      described_runners(Seconds(options.timeout), AskAgain::if_none_works);
  if (device_runners.empty())
    throw InputError(
        "there is no device to sweep on; on a machine that has one, use `tiletune sweep --server URL "
        "--here`");
  const auto is_chosen = [&](const DeviceRunner& device_runner) {
    return device_runner.is_chosen_by(options);
  };
  if (service_.options().daemon && std::ranges::any_of(device_runners, has_started) &&
      std::ranges::none_of(device_runners, is_chosen))
    device_runners = described_runners(Seconds(options.timeout), AskAgain::those_that_failed);
  std::vector<std::string> attached;
  attached.reserve(device_runners.size());
  for (DeviceRunner& device_runner : device_runners) {
    attached.push_back(device_runner.info
                           ? fmt::format("{} is {}", device_runner.spec.name, device_runner.label())
                           : device_runner.fault);
    device_runner.runner.reset();
  }
  if (std::ranges::none_of(device_runners, has_started))
    throw ServiceError(503, fmt::to_string(fmt::join(attached, "; ")));
  std::erase_if(device_runners, std::not_fn(is_chosen));
  if (device_runners.empty()) {
    throw InputError(fmt::format("no device matches {}: {}", wishes_of(options), fmt::join(attached, "; ")));
  }
  return device_runners;
}

// A driver may come up after the daemon, whose queued sweeps then wait for it.
void Scheduler::retry_runners_if_needed() {
  if (!service_.options().daemon || Clock::now() < next_retry_) return;
  const std::vector<SweepRow> waiting = SweepQueue(service_.store()->connection()).unfinished();
  {
    const std::lock_guard lock(mutex_);
    if (std::ranges::all_of(waiting, [&](const SweepRow& sweep) { return can_run(device_runners_, sweep); }))
      return;
  }
  described_runners({}, AskAgain::those_that_failed);
  next_retry_ = Clock::now() + kBetweenRetries;
}

// The runners that the sweep may use. Those that have to wait for their device are not started.
std::vector<DeviceRunner> Scheduler::start_runners_for(const SweepRow& sweep, const SweepOptions& options,
                                                       const std::stop_token& stop) {
  std::vector<DeviceRunner> all;
  {
    const std::lock_guard lock(mutex_);
    for (DeviceRunner& device_runner : device_runners_) {
      if (!device_runner.info || device_runner.is_chosen_by(options)) all.push_back(device_runner);
      device_runner.runner.reset();
    }
  }
  std::vector<size_t> places;
  std::vector<DeviceRunner> started;
  for (size_t place = 0; place < all.size(); ++place) {
    if (turns_.must_wait(sweep.id, all[place].spec.name)) {
      all[place].runner.reset();
    } else {
      places.push_back(place);
      started.push_back(std::move(all[place]));
    }
  }
  start_runners(started, Seconds(options.timeout), stop);
  throw_if_stopped(stop);
  announce(started);
  remember(started);
  for (size_t index = 0; index < places.size(); ++index) all[places[index]] = std::move(started[index]);
  return all;
}

}  // namespace tiletune::sweep
