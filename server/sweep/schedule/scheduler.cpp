#include "server/sweep/schedule/scheduler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/interruption.hpp"
#include "base/text.hpp"
#include "db/store/lock_wait.hpp"
#include "server/service/log.hpp"
#include "server/sweep/schedule/execution.hpp"
#include "server/sweep/schedule/misses.hpp"

namespace tiletune::sweep {
namespace {

using namespace std::chrono_literals;

constexpr size_t kLongestQueue = 1000;
constexpr auto kLongestStart = 700ms;
constexpr auto kLongestReadAhead = 2s;
constexpr auto kBetweenLooks = 2s;  // How often to look for sweeps that other processes abandoned.

}  // namespace

SweepRow find_sweep(Service& service, const std::string& id) {
  const StoreLease store = service.store_if_any();
  std::optional<SweepRow> sweep = store ? SweepQueue(store->connection()).find(id) : std::nullopt;
  if (!sweep) {
    const char* hint =
        service.reopenings() > 0 ? "; the database was replaced, and its sweeps went with it" : "";
    throw ServiceError(404, fmt::format("there is no sweep {}{}", excerpt(id), hint));
  }
  return std::move(*sweep);
}

Scheduler::Scheduler(Service& service)
    : service_(service),
      on_service_stopping_(service.stopping(), [this] { probe_stop_.request_stop(); }),
      turns_([this] { wake(); }) {}

Scheduler::~Scheduler() { Scheduler::stop(); }

void Scheduler::start_daemon() {
  if (service_.options().read_only) return;
  const ServiceOptions& options = service_.options();
  if (!options.devices.empty()) runner_specs(options);  // Throws for an unknown device.
  wake();
  // Wait briefly for the runners to report their builds, so that even the first query knows what is stale.
  std::unique_lock lock(mutex_);
  if (changed_.wait_for(lock, kLongestStart, [&] { return has_described_; }))
    changed_.wait_for(lock, kLongestReadAhead, [&] { return has_read_ahead_; });
}

std::string Scheduler::submit(SweepOptions options, bool run) {
  const std::vector<DeviceRunner> device_runners = chosen_runners(options);
  if (options.misses > 0) add_misses(service_, device_runners, options);
  std::set<std::string> kinds;
  std::set<std::string> lanes;
  for (const DeviceRunner& device_runner : device_runners) {
    kinds.insert(device_runner.kind());
    lanes.insert(device_runner.lane());
  }
  const size_t total = shard_of(options.problems, options).size() * lanes.size() * (options.cross ? 2 : 1);
  const SweepRow sweep{.id = new_source_id(),
                       .devices = {kinds.begin(), kinds.end()},
                       .created = now_microseconds(),
                       .total = static_cast<int64_t>(total)};
  const std::string request = to_stored(options);

  std::optional<std::string> id;
  if (!service_.options().daemon) {
    id = take_over_equal(request, sweep);
    if (!id) id = take_over_equal(to_stored_without_weights(options), sweep);
  }
  if (!id) {
    const StoreLease store = service_.store();
    SweepQueue queue(store->connection());
    sql::Transaction transaction(store->connection());
    if (queue.unfinished().size() >= kLongestQueue) {
      throw ServiceError(429,
                         fmt::format("{} sweeps are waiting already; wait, or cancel some", kLongestQueue));
    }
    queue.add(sweep, request);
    // Claim it before the commit, or a daemon on the same database could take it.
    if (!service_.options().daemon) claim(sweep.id);
    transaction.commit();
    id = sweep.id;
  }
  if (run) wake();
  return *id;
}

void Scheduler::resume(const std::string& id) {
  const SweepRow sweep = find_sweep(service_, id);
  if (has_ended(sweep.state)) return;
  const double timeout = from_stored(SweepQueue(service_.store()->connection()).request(id)).timeout;
  if (!can_run(chosen_runners({.timeout = timeout}), sweep)) {
    throw InputError(
        fmt::format("sweep {} is for other devices; give the --device and --runner that it began with", id));
  }
  if (claim(id)) wake();
}

void Scheduler::cancel(const std::string& id) {
  if (has_ended(find_sweep(service_, id).state)) return;
  SweepQueue(service_.store()->connection()).leave(id, SweepState::cancelled);
  std::unique_lock lock(mutex_);
  const auto is_over = [&] { return !running_.contains(id) || running_.at(id).has_ended; };
  if (!is_over()) running_.at(id).stop.request_stop();
  changed_.wait(lock, is_over);
}

std::optional<std::string> Scheduler::unstored_failure(const std::string& id) {
  const std::lock_guard lock(mutex_);
  return unstored_failures_.contains(id) ? std::optional(unstored_failures_[id]) : std::nullopt;
}

std::optional<std::string> Scheduler::why_paused() {
  const std::lock_guard lock(mutex_);
  return pause_cause_;
}

void Scheduler::stop() {
  std::jthread thread;
  {
    const std::lock_guard lock(mutex_);
    probe_stop_.request_stop();
    thread = std::move(thread_);
  }
  thread = {};
  const std::lock_guard lock(mutex_);
  device_runners_.clear();
  claims_.clear();
}

void Scheduler::write_metrics(std::string& text) {
  const std::vector<SweepRow> sweeps = SweepQueue(service_.store()->connection()).unfinished();
  int64_t problems = 0;
  for (const SweepRow& sweep : sweeps) problems += sweep.total - sweep.done;
  const auto gauge = [&](std::string_view name, std::string_view help, int64_t value) {
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n{0} {2}\n", name, help, value);
  };
  gauge("tiletune_sweeps_unfinished", "Sweeps that are queued or running.", std::ssize(sweeps));
  gauge("tiletune_sweep_problems_left", "Problems that those sweeps have yet to tune.", problems);
  gauge("tiletune_sweeps_paused", "1 while a full disk holds the queue up.", why_paused() ? 1 : 0);
}

std::optional<std::string> Scheduler::take_over_equal(const std::string& request, const SweepRow& sweep) {
  const StoreLease store = service_.store();
  SweepQueue queue(store->connection());
  for (const SweepRow& other : queue.unfinished()) {
    if (other.devices == sweep.devices && queue.request(other.id) == request && claim(other.id))
      return other.id;
  }
  return std::nullopt;
}

bool Scheduler::claim(const std::string& id) {
  std::optional<SweepClaim> claim = try_claim_sweep(service_.options().database, id);
  const std::lock_guard lock(mutex_);
  if (claim) claims_[id] = std::move(*claim);
  return claim.has_value();
}

void Scheduler::wake() {
  const std::lock_guard lock(mutex_);
  has_news_ = true;
  if (!thread_.joinable() && !probe_stop_.stop_requested()) {
    thread_ = std::jthread([this](const std::stop_token& shutdown) { run(shutdown); });
  }
  changed_.notify_all();
}

void Scheduler::run(const std::stop_token& shutdown) {
  const sql::PatientUntil patience(probe_stop_.get_token());
  for (bool is_first = true; !shutdown.stop_requested(); is_first = false) {
    try {
      join_ended();
      if (is_first) described_runners({}, AskAgain::if_none_works);
      if (is_first && service_.options().daemon) read_ahead();
      hand_out_devices();
      store_failures();
      if (!is_paused()) retry_runners_if_needed();
    } catch (const Interrupted&) {
      log(LogLevel::debug, "stopped waiting for another writer");
    } catch (const sql::DiskFull& error) {
      pause(error);
    } catch (const std::exception& error) {
      log(LogLevel::error, "cannot look for sweeps", {{"cause", error.what()}});
    }
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, shutdown, kBetweenLooks, [&] { return has_news_; });
    has_news_ = false;
  }
  std::unique_lock lock(mutex_);
  for (auto& [id, running] : running_) running.stop.request_stop();
  changed_.wait(lock, [&] {
    return std::ranges::all_of(running_, [](const auto& each) { return each.second.has_ended; });
  });
  lock.unlock();
  join_ended();
}

// So that neither the first sweep on these devices nor their first prediction begins by reading every
// problem.
void Scheduler::read_ahead() {
  const Interruptible until_stopped(probe_stop_.get_token());
  const StoreLease store = service_.store();
  const auto catalog = store->catalog();
  std::unique_lock lock(mutex_);
  const std::vector<DeviceRunner> device_runners = device_runners_;
  lock.unlock();
  for (const DeviceRunner& device_runner : device_runners) {
    if (!device_runner.info) continue;
    for (const History& history : catalog->histories) {
      const Setup setup = device_runner.info->setup(history.op);
      if (history.kernels != setup.kernels || history.device != setup.device) continue;
      if (const Series* series = catalog->find(setup, history.op, OriginKind::sweep))
        service_.selector().read_ahead(*store, *series);
    }
  }
  lock.lock();
  has_read_ahead_ = true;
  changed_.notify_all();
}

void Scheduler::join_ended() {
  std::vector<std::jthread> ended;  // They are joined after the lock is released.
  const std::lock_guard lock(mutex_);
  for (auto& [id, running] : running_) {
    if (running.has_ended) ended.push_back(std::move(running.thread));
  }
  std::erase_if(running_, [](const auto& each) { return each.second.has_ended; });
}

// Or else a sweep that was shown as failed would run again after a restart.
void Scheduler::store_failures() {
  if (!service_.options().daemon || is_paused()) return;
  std::unique_lock lock(mutex_);
  const std::map<std::string, std::string> failures = unstored_failures_;
  lock.unlock();
  for (const auto& [id, error] : failures) {
    SweepQueue(service_.store()->connection()).leave(id, SweepState::failed, error);
    const std::lock_guard erasing(mutex_);
    unstored_failures_.erase(id);
  }
}

// Nothing shows whether a quota has room again, so a sweep has to try. The pauses grow while that fails.
void Scheduler::pause(const sql::DiskFull& cause) {
  constexpr Seconds kShortestPause = 1s;
  constexpr Seconds kLongestPause = 30s;
  const std::lock_guard lock(mutex_);
  if (pause_cause_) return;
  const bool is_repeated = Clock::now() < paused_until_ + kLongestPause;
  last_pause_ = is_repeated ? std::min(2 * last_pause_, kLongestPause) : kShortestPause;
  paused_until_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(last_pause_);
  pause_cause_ = fmt::format("sweeps are paused until the disk has room: {}", cause.what());
  log(LogLevel::warning, *pause_cause_);
}

bool Scheduler::is_paused() {
  const std::lock_guard lock(mutex_);
  if (pause_cause_ && Clock::now() >= paused_until_ && sql::has_room(service_.options().database))
    pause_cause_.reset();
  return pause_cause_.has_value();
}

// Gives each free device to the first sweep in the queue that wants it.
void Scheduler::hand_out_devices() {
  // A sweep may start on some of its devices and wait for the others, which takes threads and memory.
  constexpr size_t kMostRunningPerDevice = 2;
  const StoreLease store = service_.store();
  SweepQueue queue(store->connection());
  const std::vector<SweepRow> unfinished = queue.unfinished();
  std::erase_if(wishes_, [&](const auto& each) {
    return std::ranges::count(unfinished, each.first, &SweepRow::id) == 0;
  });
  const bool may_start = !is_paused() && !probe_stop_.stop_requested();
  for (const SweepRow& sweep : unfinished) {
    std::unique_lock lock(mutex_);
    if (running_.contains(sweep.id)) {
      turns_.grant(sweep.id);
      continue;
    }
    const bool is_ours = claims_.contains(sweep.id);
    const bool may_take_over = service_.options().daemon && !unstored_failures_.contains(sweep.id) &&
                               can_run(device_runners_, sweep);
    if (!may_start || !(is_ours || may_take_over)) continue;
    const bool is_crowded = running_.size() >= kMostRunningPerDevice * device_runners_.size();
    lock.unlock();
    const DeviceTurns::Devices devices = devices_for(queue, sweep);
    const size_t free = turns_.count_free(devices);
    if (free < devices.size() && (free == 0 || is_crowded)) continue;
    if (is_ours || claim(sweep.id)) start(sweep, devices);
  }
}

DeviceTurns::Devices Scheduler::devices_for(SweepQueue& queue, const SweepRow& sweep) {
  if (!wishes_.contains(sweep.id)) {
    try {
      wishes_.emplace(sweep.id, from_stored_without_problems(queue.request(sweep.id)));
    } catch (const InputError&) {
      return {};  // It fails with that error when it starts.
    }
  }
  DeviceTurns::Devices devices;
  const std::lock_guard lock(mutex_);
  for (const DeviceRunner& device_runner : device_runners_) {
    if (device_runner.is_chosen_by(wishes_.at(sweep.id)) &&
        std::ranges::count(sweep.devices, device_runner.kind()) > 0)
      devices[device_runner.spec.name] = device_runner.lock_identity().own;
  }
  return devices;
}

void Scheduler::start(const SweepRow& sweep, const DeviceTurns::Devices& devices) {
  const std::lock_guard lock(mutex_);
  std::stop_source stop;
  std::jthread thread([this, sweep, stop]() mutable {
    {
      const std::lock_guard wait_until_listed(mutex_);
    }
    run_sweep(sweep, stop);
    turns_.release_all(sweep.id);
    const std::lock_guard ending(mutex_);
    claims_.erase(sweep.id);
    running_.at(sweep.id).has_ended = has_news_ = true;
    changed_.notify_all();
  });
  turns_.ask(sweep.id, devices);
  turns_.grant(sweep.id);
  running_[sweep.id] = {stop, std::move(thread)};
}

void Scheduler::run_sweep(const SweepRow& sweep, std::stop_source& stop) {
  const sql::PatientUntil patience(stop.get_token());
  const bool is_daemon = service_.options().daemon;
  try {
    if (has_ended(find_sweep(service_, sweep.id).state))
      return;  // Its last owner may have ended it just now.
    const SweepOptions options = from_stored(SweepQueue(service_.store()->connection()).request(sweep.id));
    std::vector<DeviceRunner> device_runners = start_runners_for(sweep, options, stop.get_token());
    if (is_daemon) log(LogLevel::info, "sweep started", {{"id", sweep.id}});
    execute(service_, sweep, options, device_runners, turns_, stop);
    const SweepRow end = find_sweep(service_, sweep.id);
    if (is_daemon)
      log(LogLevel::info, "sweep ended",
          {{"id", end.id}, {"state", to_string(end.state)}, {"error", end.error}});
  } catch (const Stopped&) {
    return;
  } catch (const Interrupted&) {
    return;  // It was stopped while another process held the database, and stays in the queue.
  } catch (const sql::DiskFull& error) {
    is_daemon ? pause(error) : fail(sweep.id, error.what());
  } catch (const std::exception& error) {
    fail(sweep.id, error.what());
  }
}

void Scheduler::fail(const std::string& id, const std::string& error) {
  try {
    SweepQueue(service_.store()->connection()).leave(id, SweepState::failed, error);
  } catch (const std::exception&) {
    const std::lock_guard lock(mutex_);
    unstored_failures_[id] = error;
  }
}

}  // namespace tiletune::sweep
