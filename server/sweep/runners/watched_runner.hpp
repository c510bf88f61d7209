#pragma once

#include <deque>
#include <functional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "server/sweep/runners/runner.hpp"

namespace tiletune::sweep {

// One device during a sweep. It waits while the device is busy, and tells a sick device from a bad config.
class WatchedRunner {
 public:
  // Called with why the device waits, and with nothing when it goes on.
  using Waiting = std::function<void(const std::string& reason)>;

  using Case = std::pair<std::string, std::string>;  // A problem and a config.

  WatchedRunner(Runner& runner, Seconds longest_wait, std::stop_token stop, Waiting waiting = {});

  Runner& runner() { return runner_; }

  // The reading is `busy` only if other configs run meanwhile, as when this one needs more memory than is
  // free. `other_config` is tried for that until one of the problem has run.
  Reading measure(const std::string& problem, const std::string& config, const Sampling& sampling,
                  const std::string& other_config = "");

  // Whether the device still runs a config that it ran before, which leaves the blame for a failure with the
  // config or the problem. False if it has run none yet. Throws DeviceFault if it no longer does.
  bool is_proven_sound();

  // Whether it runs one of these, which earlier sweeps ran.
  bool runs_any(const std::vector<Case>& witnesses);

  // Configs that had been right, and were wrong when they were run again to try the device.
  std::vector<std::pair<Case, Reading>> take_discredited() { return std::exchange(discredited_, {}); }

 private:
  Reading probe(const Case& which);
  Reading measure_when_free(const Case& which, const Sampling& sampling, const std::string& other_config);

  Runner& runner_;
  Seconds longest_wait_;
  std::stop_token stop_;
  Waiting waiting_;
  std::deque<Case> known_good_;  // The latest few, the newest first.
  std::vector<std::pair<Case, Reading>> discredited_;
};

}  // namespace tiletune::sweep
