#include "server/sweep/schedule/recorder.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "db/store/lock_wait.hpp"
#include "db/store/measurement_writer.hpp"

namespace tiletune::sweep {
namespace {

// Limits how much finished work is lost if the process is killed.
constexpr std::chrono::milliseconds kBetweenCommits{10};

}  // namespace

Recorder::Recorder(Store& store, std::string sweep, const std::stop_token& sweep_stop)
    : store_(store), sweep_(std::move(sweep)), writer_([this, sweep_stop](const std::stop_token& stop) {
        const sql::PatientUntil patience(sweep_stop);
        run(stop);
      }) {}

void Recorder::add(const Setup& setup, const Origin& origin, std::vector<Measurement> rows) {
  change([&] {
    std::vector<Rows>& groups = batch_.measurements;
    auto group = std::ranges::find_if(
        groups, [&](const Rows& one) { return one.setup == setup && one.origin == origin; });
    if (group == groups.end()) group = groups.insert(group, {setup, origin});
    std::ranges::move(rows, std::back_inserter(group->rows));
  });
}

void Recorder::add_space(const Setup& setup, const Origin& origin, const Problem& problem,
                         std::vector<std::string> space, const StatedWork& work) {
  change([&] { batch_.spaces.push_back({setup, origin, problem, std::move(space), work}); });
}

void Recorder::show(const DeviceActivity& activity) {
  change([&] { batch_.activities[activity.device] = activity; });
}

void Recorder::warn(const std::string& warning) {
  change([&] { batch_.warnings.push_back(warning); });
}

void Recorder::finish_task(int64_t task, const TaskOutcome& outcome) {
  change([&] { batch_.outcomes.emplace_back(task, outcome); });
  flush();
}

void Recorder::flush() {
  std::unique_lock lock(mutex_);
  const uint64_t wanted = awaited_ = changes_;
  changed_.notify_all();
  changed_.wait(lock, [&] { return committed_ >= wanted || failure_; });
  if (failure_) std::rethrow_exception(failure_);
}

void Recorder::change(const std::function<void()>& edit_batch) {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  edit_batch();
  ++changes_;
  changed_.notify_all();
}

void Recorder::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!failure_ && changed_.wait(lock, stop, [&] { return changes_ > committed_; })) {
    const Batch batch = std::exchange(batch_, {});
    const uint64_t taken = changes_;
    lock.unlock();
    std::exception_ptr failure;
    try {
      commit(batch);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure;
    committed_ = taken;
    changed_.notify_all();
    changed_.wait_for(lock, stop, kBetweenCommits, [&] { return awaited_ > committed_; });
  }
}

void Recorder::commit(const Batch& batch) {
  sql::Transaction transaction(store_.connection());
  SweepQueue queue(store_.connection());
  MeasurementWriter writer(store_);
  for (const Rows& group : batch.measurements) {
    for (const Measurement& row : group.rows) writer.add(group.setup, group.origin, row);
  }
  for (const ListedSpace& space : batch.spaces)
    writer.add_space(space.setup, space.origin, space.problem, space.perfconfigs, space.work);
  queue.count_measurements(sweep_, writer.commit().added);
  for (const auto& [device, activity] : batch.activities) queue.set_activity(sweep_, activity);
  for (const std::string& warning : batch.warnings) queue.warn(sweep_, warning);
  for (const auto& [task, outcome] : batch.outcomes) queue.finish_task(sweep_, task, outcome);
  transaction.commit();
}

}  // namespace tiletune::sweep
