#pragma once

#include <deque>
#include <functional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "server/sweep/runners/runner.hpp"

namespace tiletune::sweep {

// Wraps a runner during a sweep. It waits while the device is busy, and tells a faulty device from a bad
// config.
class WatchedRunner {
 public:
  // Called with the reason when a wait begins, and with an empty string when it ends.
  using Waiting = std::function<void(const std::string& reason)>;

  using Case = std::pair<std::string, std::string>;  // A problem and a config.

  WatchedRunner(Runner& runner, Seconds longest_wait, std::stop_token stop, Waiting waiting = {});

  Runner& runner() { return runner_; }

  // Waits while the device is busy. It returns `busy` only if another config runs fine meanwhile, as when
  // this one needs more memory than is free. That other config is the latest good one for this problem, or
  // else `other_config`.
  Reading measure(const std::string& problem, const std::string& config, const Sampling& sampling,
                  const std::string& other_config = "");

  // Health check after a failure: reruns a config that worked before. True means that the device is fine, so
  // the config or problem is to blame. False if nothing has run yet. Throws DeviceFault if the rerun fails.
  bool passes_health_check();

  // Whether the device runs any of these cases, which worked in earlier sweeps.
  bool runs_any(const std::vector<Case>& witnesses);

  // Configs that had passed verification, but gave a wrong result when rerun as a health check.
  std::vector<std::pair<Case, Reading>> take_wrong_on_recheck() {
    return std::exchange(wrong_on_recheck_, {});
  }

 private:
  Reading probe(const Case& which);
  Reading measure_when_free(const Case& which, const Sampling& sampling, const std::string& other_config);

  Runner& runner_;
  Seconds longest_wait_;
  std::stop_token stop_;
  Waiting waiting_;
  std::deque<Case> known_good_;  // The latest few, the newest first.
  std::vector<std::pair<Case, Reading>> wrong_on_recheck_;
};

}  // namespace tiletune::sweep
