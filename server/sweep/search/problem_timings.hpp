#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "server/sweep/runners/watched_runner.hpp"

namespace tiletune::sweep {

// Rows that are stored together or not at all.
using Record = std::function<void(std::vector<Measurement>)>;

// The measuring of one problem on one device. Configs are named by their position in the space.
class ProblemTimings {
 public:
  struct Entry {
    bool tried = false;
    Status status = Status::ok;
    std::optional<double> nanoseconds;
    std::string reason;
  };

  ProblemTimings(WatchedRunner& watched, Problem problem, const std::vector<std::string>& space,
                 Record record);

  const std::vector<Entry>& entries() const { return entries_; }
  size_t tried() const { return tried_; }
  bool has_measured() const { return has_measured_; }
  // Those that may win, from the fastest.
  std::vector<size_t> ranking() const;

  // Takes over what the database holds.
  void recall(size_t config, const Entry& entry);

  // Says what will be measured next. Returns whether the runner compiles ahead.
  bool announce(const std::vector<size_t>& configs);

  // A few samples, enough to tell a clear loser.
  void screen(size_t config);

  // Screens again what a change in the device's speed may have misjudged, and returns those that may be the
  // best.
  std::vector<size_t> finalists();

  // Races the configs, and returns the winner. Their times count from now on, and `publish` stores them.
  std::optional<size_t> hold_race(std::vector<size_t> configs, double expected_nanoseconds);
  // Without a winner the rows are mere candidates, and the problem's answer stays as it is.
  void publish(std::optional<size_t> winner);

  // Stores that an earlier winner is no longer in the space.
  void withdraw(const std::string& perfconfig);

  WatchedRunner& watched() { return watched_; }

  // Failures are held back until the device has shown that it works. This stores them all the same.
  bool has_unproven_failures() const { return !suspects_.empty(); }
  bool has_lost_a_stored_config() const { return has_lost_stored_config_; }
  void blame_configs();

 private:
  Reading measure(size_t config, const Sampling& sampling);
  void disqualify(size_t config, const Reading& reading);
  void store_discredited();
  Measurement row_of(size_t config, const Reading& reading) const;
  std::optional<size_t> race_once(std::vector<size_t> configs, double expected_nanoseconds);
  void screen_once(size_t config);
  void check_for_drift();

  WatchedRunner& watched_;
  const Problem problem_;
  const std::string problem_text_;
  const std::vector<std::string>& space_;
  Record record_;
  std::vector<Entry> entries_;
  size_t tried_ = 0;
  bool has_measured_ = false;
  bool has_lost_stored_config_ = false;
  std::vector<Measurement> suspects_;
  std::vector<std::pair<size_t, Measurement>> raced_;

  std::optional<size_t> fastest_;
  struct Yardstick {
    size_t config;
    double nanoseconds;
  };
  std::optional<Yardstick> yardstick_;
  size_t since_check_ = 0;
  // The device's slowness now and at its extremes, where 1 is how it began.
  double slowness_ = 1;
  double least_slowness_ = 1;
  double most_slowness_ = 1;
  std::vector<double> spreads_;
};

}  // namespace tiletune::sweep
