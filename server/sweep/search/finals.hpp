#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/sweep/search/problem_timings.hpp"
#include "server/sweep/search/sustained_race.hpp"
#include "server/sweep/search/yardstick.hpp"

namespace tiletune::sweep {

// Races a problem's leading configs on the device, and stores the result.
class Finals {
 public:
  Finals(ProblemTimings& timings, Yardstick& yardstick) : timings_(timings), yardstick_(yardstick) {}

  // Returns the winner, whose time is within a tie of the lowest unless the budget ended first. Race times
  // replace screening times, and `publish` stores them.
  std::optional<size_t> hold_race(std::vector<size_t> configs, double expected_nanoseconds);
  // Lets the last race's leaders race again under load, if their kernels are long enough, and waits for the
  // device to recover. Returns the winner, unless it has failed meanwhile.
  std::optional<size_t> race_under_load(size_t cold_winner,
                                        const std::function<void(const std::string&)>& warn);
  // Stores each entrant's latest time. Without a winner they are stored as candidates, and the answer does
  // not change.
  void publish(std::optional<size_t> winner);

 private:
  std::optional<size_t> race_once(std::vector<size_t> configs, double expected_nanoseconds);
  std::optional<size_t> settle_by_time(size_t winner);
  double time_of(size_t config) const;
  bool is_upset(size_t winner) const;
  void keep(size_t config, const Reading& reading);
  void drop_failed();
  std::vector<size_t> leaders_behind(size_t cold_winner) const;
  Measurement& row_of(size_t config);
  void adopt(const SustainedResult& result);

  ProblemTimings& timings_;
  Yardstick& yardstick_;
  std::vector<std::pair<size_t, Measurement>> raced_;
};

}  // namespace tiletune::sweep
