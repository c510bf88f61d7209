#pragma once

#include <cstddef>
#include <vector>

#include "server/sweep/waiting.hpp"

namespace tiletune::sweep {

// When one problem's search must wind up, in a sweep with a budget. It learns what a measurement costs, so
// that the final race still fits. The default is no limit.
class TimeLimit {
 public:
  TimeLimit() = default;
  // A search may overrun its share to try a few configs, but not the budget.
  TimeLimit(Clock::time_point share_ends, Clock::time_point budget_ends)
      : share_ends_(share_ends), budget_ends_(budget_ends) {}

  void note_measurement(Seconds took);

  // Whether only the final race has room left. Once true, it stays true.
  bool is_up();
  bool was_up() const { return was_up_; }
  bool has_budget_ended() const { return Clock::now() >= budget_ends_; }
  bool has_room_for(Seconds duration) const { return share_ends_ - Clock::now() >= duration; }
  // How many of this many configs may race.
  size_t finalists(size_t wanted) const;
  // Whether a race must be decided after this many rounds.
  bool ends_race(int rounds) const;

 private:
  bool is_unlimited() const { return budget_ends_ == Clock::time_point::max(); }
  Seconds finalist_cost() const;
  Seconds longest_wait() const;

  Clock::time_point share_ends_ = Clock::time_point::max();
  Clock::time_point budget_ends_ = Clock::time_point::max();
  std::vector<double> seconds_;
  bool was_up_ = false;
};

}  // namespace tiletune::sweep
