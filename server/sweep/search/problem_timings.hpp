#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "server/sweep/runners/watched_runner.hpp"

namespace tiletune::sweep {

// Stores rows atomically.
using Record = std::function<void(std::vector<Measurement>)>;

// Times the configs of one problem on one device, and keeps the results. A config is its index in the space.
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
  // The configs that have a time, the fastest first.
  std::vector<size_t> ranking() const;

  // Adopts a result from the database instead of measuring it.
  void recall(size_t config, const Entry& entry);

  // Tells the runner what will be measured next. Returns whether it compiles ahead.
  bool announce(const std::vector<size_t>& configs);

  // Times a config with a few samples, enough to rule out a clear loser.
  void screen(size_t config);

  // Returns the configs that may be the fastest. If the device's speed drifted, close ones are screened again
  // first.
  std::vector<size_t> finalists();

  // Races the configs, and returns the winner. Race times replace screening times, and `publish` stores them.
  std::optional<size_t> hold_race(std::vector<size_t> configs, double expected_nanoseconds);
  // Stores the last race's times. Without a winner they are stored as candidates, and the answer does not
  // change.
  void publish(std::optional<size_t> winner);

  // Records that an earlier winner is no longer in the space.
  void withdraw(const std::string& perfconfig);

  WatchedRunner& watched() { return watched_; }

  // Failures are not stored until the device has proved that it works. `blame_configs` stores them
  // regardless.
  bool has_unproven_failures() const { return !pending_failures_.empty(); }
  bool has_lost_a_stored_config() const { return has_lost_stored_config_; }
  void blame_configs();

 private:
  Reading measure(size_t config, const Sampling& sampling);
  void disqualify(size_t config, const Reading& reading);
  void store_wrong_on_recheck();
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
  std::vector<Measurement> pending_failures_;
  std::vector<std::pair<size_t, Measurement>> raced_;

  std::optional<size_t> fastest_;
  struct Yardstick {
    size_t config;
    double nanoseconds;
  };
  std::optional<Yardstick> yardstick_;
  size_t since_check_ = 0;
  // Drift: the yardstick config's time relative to the start, now and at its lowest and highest.
  double slowness_ = 1;
  double least_slowness_ = 1;
  double most_slowness_ = 1;
  std::vector<double> spreads_;
};

}  // namespace tiletune::sweep
