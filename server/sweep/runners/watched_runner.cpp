#include "server/sweep/runners/watched_runner.hpp"

#include <fmt/format.h>

#include <map>

namespace tiletune::sweep {
namespace {

using namespace std::chrono_literals;

constexpr size_t kKnownGood = 3;
constexpr int kBusyWhileOthersRun = 3;

}  // namespace

WatchedRunner::WatchedRunner(Runner& runner, Seconds longest_wait, std::stop_token stop, Waiting waiting)
    : runner_(runner), longest_wait_(longest_wait), stop_(std::move(stop)), waiting_(std::move(waiting)) {}

Reading WatchedRunner::measure(const std::string& problem, const std::string& config,
                               const Sampling& sampling, const std::string& other_config) {
  const Case which{problem, config};
  std::erase(known_good_, which);
  const bool has_run_problem = !known_good_.empty() && known_good_.front().first == problem;
  Reading reading =
      measure_when_free(which, sampling, has_run_problem ? known_good_.front().second : other_config);
  if (reading.ok()) known_good_.push_front(which);
  if (known_good_.size() > kKnownGood) known_good_.pop_back();
  return reading;
}

bool WatchedRunner::passes_health_check() {
  if (known_good_.empty()) return false;
  std::vector<Case> cases{known_good_.front()};
  cases.insert(cases.end(), known_good_.begin(), known_good_.end());
  std::map<Case, Reading> wrong;
  Reading reading;
  for (const Case& which : cases) {
    // Retry in a fresh process, and then with other configs: the process or that one config may be at fault.
    if (&which != &cases.front()) runner_.end();
    reading = probe(which);
    if (reading.status == Status::wrong) wrong.emplace(which, reading);
    if (!reading.ok()) continue;
    std::erase_if(known_good_, [&](const Case& each) { return wrong.contains(each) && each != which; });
    wrong_on_recheck_.insert(wrong_on_recheck_.end(), wrong.begin(), wrong.end());
    return true;
  }
  throw DeviceFault(fmt::format("it no longer runs {}, which it ran before ({}: {})",
                                known_good_.back().second, to_string(reading.status), reading.reason));
}

bool WatchedRunner::runs_any(const std::vector<Case>& witnesses) {
  for (const Case& which : witnesses) {
    try {
      // Asking for the space also teaches us the runner's own spelling of the config.
      runner_.space(which.first);
    } catch (const ProblemFault&) {
      continue;
    }
    if (!probe(which).ok()) continue;
    known_good_.push_front(which);
    return true;
  }
  return false;
}

Reading WatchedRunner::probe(const Case& which) {
  try {
    return measure_when_free(which, {}, "");
  } catch (const ProblemFault& fault) {
    return {.status = Status::failed, .reason = fault.what()};
  }
}

Reading WatchedRunner::measure_when_free(const Case& which, const Sampling& sampling,
                                         const std::string& other_config) {
  throw_if_stopped(stop_);
  Reading reading = runner_.measure(which.first, which.second, sampling);
  if (!reading.busy) return reading;

  if (waiting_) waiting_("the device is busy: " + reading.reason);
  int alone = 0;
  for (Backoff backoff(10ms, 5s); reading.busy && alone < kBusyWhileOthersRun;) {
    if (backoff.waited() > longest_wait_) {
      throw DeviceFault(fmt::format("it stayed busy for {:g} s: {}", longest_wait_.count(), reading.reason));
    }
    backoff.pause(stop_);
    const bool peer_runs = !other_config.empty() && runner_.measure(which.first, other_config, {}).ok();
    reading = runner_.measure(which.first, which.second, sampling);
    alone = peer_runs ? alone + 1 : 0;
  }
  if (waiting_) waiting_("");
  return reading;
}

}  // namespace tiletune::sweep
