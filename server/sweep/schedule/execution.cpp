#include "server/sweep/schedule/execution.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <future>
#include <map>

#include "server/sweep/schedule/device_loop.hpp"
#include "server/sweep/schedule/planner.hpp"

namespace tiletune::sweep {
namespace {

using namespace std::chrono_literals;

constexpr auto kBetweenCancelChecks = 200ms;

struct Lane {
  std::vector<DeviceRunner*> device_runners;
  std::unique_ptr<TaskBoard> board;
};

using Lanes = std::map<std::string, Lane>;

// A daemon has two workers on a device, for the built-in kernels and for described ones. Neither is given
// the other's problems.
bool is_other_workers(const std::string& problem, const Lane& lane, const Lanes& lanes) {
  const auto is_worker = [](const Lane& any) {
    return any.device_runners.front()->spec.program.arguments.front() == kOwnProgram;
  };
  if (lanes.size() == 1 || !is_worker(lane)) return false;
  const Op op = op_of(parse_problem(problem));
  const auto has_op = [&](const Lane& any) {
    return is_worker(any) && any.device_runners.front()->info->ops.contains(op);
  };
  return !has_op(lane) && std::ranges::any_of(lanes, has_op, &Lanes::value_type::second);
}

void plan(Service& service, const SweepRow& sweep, const SweepOptions& options, Lanes& lanes) {
  const StoreLease store = service.store();
  std::vector<std::string> names;
  std::vector<SweepTask> tasks;
  for (const auto& [name, lane] : lanes) {
    names.push_back(name);
    for (SweepTask& task :
         Planner(*store, service.selector(), options, *lane.device_runners.front()).tasks()) {
      if (!is_other_workers(task.problem, lane, lanes)) tasks.push_back(std::move(task));
    }
  }
  const std::vector<SweepTask> pending = SweepQueue(store->connection()).start(sweep.id, names, tasks);
  for (auto& [name, lane] : lanes) {
    std::vector<SweepTask> own;
    for (const SweepTask& task : pending) {
      if (task.lane == name) own.push_back(task);
    }
    lane.board = std::make_unique<TaskBoard>(std::move(own), lane.device_runners.size(), options.merge);
  }
}

// Returns why the device gave up, if it did.
std::string work(const SweepContext& context, Lane& lane, size_t device, std::stop_source& stop) {
  DeviceRunner& device_runner = *lane.device_runners[device];
  std::string fault;
  try {
    run_device_loop(context, device_runner, *lane.board, device);
  } catch (const DeviceFault& error) {
    fault = fmt::format("{} is unusable: {}", device_runner.spec.name, error.what());
  } catch (const Stopped&) {
    fault.clear();
  } catch (const RunnerChanged&) {
    stop.request_stop();
  } catch (...) {
    stop.request_stop();
    throw;
  }
  lane.board->set_working(device, false);
  device_runner.runner.reset();
  context.turns.release(context.sweep.id, device_runner.spec.name);
  return fault;
}

// Returns the devices' faults.
std::vector<std::string> work_all(const SweepContext& context, Lanes& lanes, std::stop_source& stop) {
  std::vector<std::future<std::string>> loops;
  std::vector<std::string> faults;
  try {
    for (auto& [name, lane] : lanes) {
      for (size_t device = 0; device < lane.device_runners.size(); ++device) {
        loops.push_back(std::async(std::launch::async, [&, &own = lane, device] {
          std::string fault = work(context, own, device, stop);
          if (!fault.empty()) context.recorder.warn(fault);
          return fault;
        }));
      }
    }
    for (auto& loop : loops) {
      while (loop.wait_for(kBetweenCancelChecks) != std::future_status::ready) {
        const auto sweep = SweepQueue(context.service.store()->connection()).find(context.sweep.id);
        if (!sweep || has_ended(sweep->state)) stop.request_stop();
      }
      if (std::string fault = loop.get(); !fault.empty()) faults.push_back(std::move(fault));
    }
  } catch (...) {
    stop.request_stop();
    throw;
  }
  return faults;
}

// Empty if the sweep succeeded. Declined problems are an error only if all were declined and this is not a
// shard.
std::string error_of(const std::vector<SweepTask>& tasks, const std::vector<std::string>& faults,
                     bool is_shard) {
  const auto count = [&](TaskState state) {
    return static_cast<size_t>(
        std::ranges::count(tasks, state, [](const SweepTask& task) { return task.outcome.state; }));
  };
  if (count(TaskState::pending) > 0) {
    return fmt::format("no device is left for {} of {} problems: {}", count(TaskState::pending), tasks.size(),
                       fmt::join(faults, "; "));
  }
  const TaskState bad =
      !is_shard && count(TaskState::declined) == tasks.size() ? TaskState::declined : TaskState::failed;
  for (const SweepTask& task : tasks) {
    if (task.outcome.state != bad) continue;
    return fmt::format("{} of {} problems {}, such as {}: {}", count(bad), tasks.size(),
                       bad == TaskState::failed ? "have no winner" : "were declined", task.problem,
                       task.outcome.reason);
  }
  return "";
}

}  // namespace

void execute(Service& service, const SweepRow& sweep, const SweepOptions& options,
             std::vector<DeviceRunner>& device_runners, DeviceTurns& turns, std::stop_source& stop) {
  const StoreLease store = service.store();
  SweepQueue queue(store->connection());
  Lanes lanes;
  std::vector<std::string> faults;
  for (DeviceRunner& device_runner : device_runners) {
    if (!device_runner.info) faults.push_back(device_runner.fault);
    if (device_runner.is_chosen_by(options) && std::ranges::count(sweep.devices, device_runner.kind()) > 0) {
      lanes[device_runner.lane()].device_runners.push_back(&device_runner);
    } else {
      device_runner.runner.reset();
      turns.release(sweep.id, device_runner.spec.name);
    }
  }
  if (lanes.empty()) {
    if (faults.empty()) faults.emplace_back("the runners now describe other devices than it was queued for");
    return queue.leave(sweep.id, SweepState::failed,
                       fmt::format("no device can run it: {}", fmt::join(faults, "; ")));
  }
  for (const std::string& fault : faults) queue.warn(sweep.id, fault);

  plan(service, sweep, options, lanes);
  {
    Recorder recorder(*store, sweep.id, stop.get_token());
    faults = work_all({service, sweep, options, recorder, turns, stop.get_token()}, lanes, stop);
    recorder.flush();
  }
  if (stop.stop_requested()) return queue.leave(sweep.id, SweepState::queued);
  const std::string error = error_of(queue.tasks(sweep.id), faults, options.shard_count > 1);
  queue.leave(sweep.id, error.empty() ? SweepState::done : SweepState::failed, error);
}

}  // namespace tiletune::sweep
