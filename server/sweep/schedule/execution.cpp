#include "server/sweep/schedule/execution.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <future>
#include <map>

#include "db/store/measurement_writer.hpp"
#include "schemas/workload.hpp"
#include "server/sweep/schedule/device_loop.hpp"
#include "server/sweep/schedule/planner.hpp"

namespace tiletune::sweep {
namespace {

using namespace std::chrono_literals;

constexpr auto kBetweenCancelChecks = 200ms;
// How long past its budget a sweep waits for a measurement or a compilation to end.
constexpr Seconds kLeastGrace = 2s;
constexpr double kGraceShare = 0.05;

struct Lane {
  std::vector<DeviceRunner*> device_runners;
  std::unique_ptr<TaskBoard> board;
  std::unique_ptr<Budget> budget;
};

// When a sweep with a budget takes no more tasks, and when it stops those that still run.
struct Deadlines {
  Clock::time_point close = Clock::time_point::max();
  Clock::time_point stop = Clock::time_point::max();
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

// A sweep without weights leaves the stored ones. A shard sets those of its own problems.
void store_weights(Store& store, const SweepRow& sweep, const SweepOptions& options, const Lanes& lanes) {
  if (options.weights.empty()) return;
  MeasurementWriter writer(store);
  for (const auto& [name, lane] : lanes) {
    const RunnerInfo& info = *lane.device_runners.front()->info;
    Workload workload;
    for (const std::string& problem : shard_of(options.problems, options))
      workload.add(on_arch(parse_problem(problem), info.device.arch), options.weight_of(problem));
    for (const auto& [problem, weight] : workload.problems())
      writer.set_weight({.source = sweep.id, .host = host_name()}, problem, weight);
  }
  writer.commit();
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
  // With a budget, a costly problem must not wait for its cheap twin.
  const bool twins_wait = options.merge && !options.budget;
  for (auto& [name, lane] : lanes) {
    std::vector<SweepTask> own;
    for (const SweepTask& task : pending) {
      if (task.lane == name) own.push_back(task);
    }
    lane.board = std::make_unique<TaskBoard>(std::move(own), lane.device_runners.size(), twins_wait);
  }
}

// A sweep that is resumed gets what its earlier tasks left of the budget.
Deadlines share_out_budget(Seconds budget, Clock::time_point start, const std::vector<SweepTask>& tasks,
                           Lanes& lanes) {
  std::map<std::string, Seconds> spent;
  Seconds left = budget;
  for (const SweepTask& task : tasks) {
    spent[task.lane] += Seconds(task.outcome.seconds) / lanes.at(task.lane).device_runners.size();
    left = std::min(left, budget - spent[task.lane]);
  }
  const auto after = [&](Seconds time) { return start + std::chrono::duration_cast<Clock::duration>(time); };
  for (auto& [name, lane] : lanes) lane.budget = std::make_unique<Budget>(*lane.board, after(left));
  return {after(left), after(left + std::max(kLeastGrace, budget * kGraceShare))};
}

// The measurements of these problems are stored, so the next sweep starts from them.
void note_what_is_left(SweepQueue& queue, const std::string& id) {
  queue.postpone_pending(id);
  size_t problems = 0;
  size_t postponed = 0;
  size_t cut_short = 0;
  for (const SweepTask& task : queue.tasks(id)) {
    problems += task.is_cross_pass ? 0 : 1;
    postponed += task.outcome.state == TaskState::postponed && !task.is_cross_pass ? 1 : 0;
    cut_short += task.outcome.how == kCutShort && !task.is_cross_pass ? 1 : 0;
  }
  if (postponed + cut_short == 0) return;
  queue.warn(id, fmt::format("the budget left {} of {} problems untuned, and cut {} short; the same sweep "
                             "again goes on with them",
                             postponed, problems, cut_short));
}

// Returns why the device gave up, if it did.
std::string work(const SweepContext& context, Lane& lane, size_t device, std::stop_source& stop) {
  DeviceRunner& device_runner = *lane.device_runners[device];
  std::string fault;
  try {
    run_device_loop(context, device_runner, *lane.board, lane.budget.get(), device);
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
std::vector<std::string> work_all(const SweepContext& context, Lanes& lanes, const Deadlines& deadlines,
                                  std::stop_source& stop) {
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
        if (!sweep || has_ended(sweep->state) || Clock::now() >= deadlines.stop) stop.request_stop();
        for (auto& [name, lane] : lanes) {
          if (Clock::now() >= deadlines.close) lane.board->close();
        }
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
  const Clock::time_point start = Clock::now();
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

  store_weights(*store, sweep, options, lanes);
  plan(service, sweep, options, lanes);
  const Deadlines deadlines =
      options.budget ? share_out_budget(Seconds(*options.budget), start, queue.tasks(sweep.id), lanes)
                     : Deadlines();
  {
    Recorder recorder(*store, sweep.id, stop.get_token());
    faults = work_all({service, sweep, options, recorder, turns, stop.get_token()}, lanes, deadlines, stop);
    recorder.flush();
  }
  if (Clock::now() >= deadlines.close) {
    note_what_is_left(queue, sweep.id);
  } else if (stop.stop_requested()) {
    return queue.leave(sweep.id, SweepState::queued);
  }
  const std::string error = error_of(queue.tasks(sweep.id), faults, options.shard_count > 1);
  queue.leave(sweep.id, error.empty() ? SweepState::done : SweepState::failed, error);
}

}  // namespace tiletune::sweep
