#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/sweep/runners/watched_runner.hpp"
#include "server/sweep/search/time_limit.hpp"

namespace tiletune::sweep {

// Stores rows atomically.
using Record = std::function<void(std::vector<Measurement>)>;

// Measures the configs of one problem on one device, and keeps the results. A config is its index in the
// space.
class ProblemTimings {
 public:
  struct Entry {
    bool tried = false;
    Status status = Status::ok;
    std::optional<double> nanoseconds;
    std::string reason;
    double slowness = 1;  // The device's, when the config was timed. See Yardstick.

    // The time that it would have taken at the device's first speed.
    std::optional<double> adjusted() const {
      return nanoseconds ? std::optional(*nanoseconds / slowness) : std::nullopt;
    }
  };

  ProblemTimings(WatchedRunner& watched, Problem problem, const std::vector<std::string>& space,
                 Record record, TimeLimit limit = {});

  const std::vector<std::string>& space() const { return space_; }
  const std::vector<Entry>& entries() const { return entries_; }
  size_t tried() const { return tried_; }
  bool has_measured() const { return has_measured_; }
  // The configs that have a time, the fastest first.
  std::vector<size_t> ranking() const;
  // The config with the lowest adjusted time.
  std::optional<size_t> fastest() const { return fastest_; }

  // Adopts a result from the database instead of measuring it.
  void recall(size_t config, const Entry& entry);

  // Notes a stored time that this sweep does not adopt. The database shows it until the config is timed
  // again.
  void recall_outdated(size_t config, std::optional<double> nanoseconds);
  // The first config that was given an outdated time, unless it has been timed since.
  std::optional<size_t> outdated_leader() const;
  // The configs whose time, or else outdated time, is below this.
  std::vector<size_t> faster_than(double nanoseconds) const;

  // Tells the runner what will be measured next. Returns whether it compiles ahead.
  bool announce(const std::vector<size_t>& configs);

  // Keeps the config's status and the failures up to date. What to do with a time is left to the caller.
  Reading measure(size_t config, const Sampling& sampling);
  void set_time(size_t config, double nanoseconds, double slowness);
  Measurement row_of(size_t config, const Reading& reading) const;
  void store(std::vector<Measurement> rows) { record_(std::move(rows)); }

  // Records that an earlier winner is no longer in the space.
  void withdraw(const std::string& perfconfig);

  WatchedRunner& watched() { return watched_; }
  TimeLimit& limit() { return limit_; }

  // Failures are not stored until the device has proved that it works. `blame_configs` stores them
  // regardless.
  bool has_unproven_failures() const { return !pending_failures_.empty(); }
  bool has_lost_a_stored_config() const { return has_lost_stored_config_; }
  void blame_configs();

 private:
  void update_fastest(size_t changed);
  void disqualify(size_t config, const Reading& reading);
  void store_wrong_on_recheck();

  WatchedRunner& watched_;
  const Problem problem_;
  const std::string problem_text_;
  const std::vector<std::string>& space_;
  Record record_;
  TimeLimit limit_;
  std::vector<Entry> entries_;
  std::vector<std::optional<double>> outdated_;
  std::optional<size_t> outdated_leader_;
  size_t tried_ = 0;
  bool has_measured_ = false;
  bool has_lost_stored_config_ = false;
  std::vector<Measurement> pending_failures_;
  std::optional<size_t> fastest_;
};

}  // namespace tiletune::sweep
