#include "server/sweep/schedule/scheduler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <set>

#include "base/text.hpp"
#include "server/service/attached_devices.hpp"
#include "server/service/log.hpp"
#include "server/sweep/schedule/execution.hpp"
#include "server/sweep/schedule/misses.hpp"

namespace tiletune::sweep {
namespace {

using namespace std::chrono_literals;

constexpr size_t kLongestQueue = 1000;
constexpr auto kLongestStart = 700ms;
constexpr auto kBetweenLooks = 2s;  // How often to look for sweeps that other processes abandoned.
constexpr auto kBetweenRetries = 5s;

bool has_started(const DeviceRunner& device_runner) { return device_runner.info.has_value(); }

bool can_run(const std::vector<DeviceRunner>& device_runners, const SweepRow& sweep) {
  return std::ranges::any_of(device_runners, [&](const DeviceRunner& device_runner) {
    return device_runner.info && std::ranges::count(sweep.devices, device_runner.kind()) > 0;
  });
}

// Registers the runner's builds, which makes the results of earlier builds stale.
void note_builds(Store& store, const RunnerInfo& info) {
  std::set<Op> ops;
  for (const auto& [op, build] : info.ops) ops.insert(op);
  const auto catalog = store.catalog();
  for (const History& history : catalog->histories) {
    if (history.kernels == info.kernels && history.device == info.device) ops.insert(history.op);
  }
  for (const Op op : ops) store.note_build(info.setup(op), op, info.of(op).fields);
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

Scheduler::Scheduler(Service& service) : service_(service) {}

Scheduler::~Scheduler() { Scheduler::stop(); }

void Scheduler::start_daemon() {
  if (service_.options().read_only) return;
  const ServiceOptions& options = service_.options();
  if (!options.devices.empty())
    runner_specs(options.devices, options.runners);  // Throws for an unknown device.
  wake();
  // Wait briefly for the runners to report their builds, so that even the first query knows what is stale.
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kLongestStart, [&] { return !device_runners_.empty(); });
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

  std::optional<std::string> id = service_.options().daemon ? std::nullopt : take_over_equal(request, sweep);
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
  if (running_ == id) running_stop_.request_stop();
  changed_.wait(lock, [&] { return running_ != id; });
}

std::optional<std::string> Scheduler::unstored_failure(const std::string& id) {
  const std::lock_guard lock(mutex_);
  return unstored_failures_.contains(id) ? std::optional(unstored_failures_[id]) : std::nullopt;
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
    for (RunnerSpec& spec : runner_specs(service_.options().devices, service_.options().runners))
      asked.push_back({std::move(spec)});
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
  for (bool is_first = true; !shutdown.stop_requested(); is_first = false) {
    std::optional<SweepRow> sweep;
    try {
      if (is_first) described_runners({}, AskAgain::if_none_works);
      sweep = next_sweep();
      if (!sweep) retry_runners_if_needed();
    } catch (const std::exception& error) {
      log(LogLevel::error, "cannot look for sweeps", {{"cause", error.what()}});
    }
    std::unique_lock lock(mutex_);
    if (!sweep) {
      changed_.wait_for(lock, shutdown, kBetweenLooks, [&] { return has_news_; });
      has_news_ = false;
      continue;
    }
    running_ = sweep->id;
    std::stop_source stop = running_stop_ = std::stop_source();
    lock.unlock();
    const std::stop_callback on_shutdown(shutdown, [&] { stop.request_stop(); });
    run_sweep(*sweep, stop);
    lock.lock();
    claims_.erase(running_);
    running_.clear();
    changed_.notify_all();
  }
}

std::optional<SweepRow> Scheduler::next_sweep() {
  const StoreLease store = service_.store();
  SweepQueue queue(store->connection());
  for (const SweepRow& sweep : queue.unfinished()) {
    std::unique_lock lock(mutex_);
    if (claims_.contains(sweep.id)) return sweep;
    if (!service_.options().daemon || unstored_failures_.contains(sweep.id) ||
        !can_run(device_runners_, sweep))
      continue;
    lock.unlock();
    if (claim(sweep.id)) return queue.find(sweep.id);  // Its last owner may have ended it meanwhile.
  }
  return std::nullopt;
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

void Scheduler::run_sweep(const SweepRow& sweep, std::stop_source& stop) {
  try {
    if (has_ended(sweep.state)) return;
    const SweepOptions options = from_stored(SweepQueue(service_.store()->connection()).request(sweep.id));
    std::vector<DeviceRunner> device_runners;
    {
      const std::lock_guard lock(mutex_);
      for (DeviceRunner& device_runner : device_runners_) {
        if (!device_runner.info || device_runner.is_chosen_by(options))
          device_runners.push_back(device_runner);
        device_runner.runner.reset();
      }
    }
    start_runners(device_runners, Seconds(options.timeout), stop.get_token());
    if (stop.stop_requested()) return;
    announce(device_runners);
    remember(device_runners);
    if (service_.options().daemon) log(LogLevel::info, "sweep started", {{"id", sweep.id}});
    execute(service_, sweep, options, device_runners, stop);
    const SweepRow end = find_sweep(service_, sweep.id);
    if (service_.options().daemon) {
      log(LogLevel::info, "sweep ended",
          {{"id", end.id}, {"state", to_string(end.state)}, {"error", end.error}});
    }
  } catch (const std::exception& error) {
    try {
      SweepQueue(service_.store()->connection()).leave(sweep.id, SweepState::failed, error.what());
    } catch (const std::exception&) {
      const std::lock_guard lock(mutex_);
      unstored_failures_[sweep.id] = error.what();
    }
  }
}

}  // namespace tiletune::sweep
