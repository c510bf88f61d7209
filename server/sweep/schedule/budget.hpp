#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "server/sweep/schedule/task_board.hpp"
#include "server/sweep/search/time_limit.hpp"

namespace tiletune::sweep {

// Shares out a sweep's time among one lane's tasks, by weight x time. A survey first times the config that
// each problem was served. The searches follow, the costliest problem first. One that is cut short goes on
// in a later round, with the time that the others left.
class Budget {
 public:
  // Puts the board's tasks in order.
  Budget(TaskBoard& board, Clock::time_point end);

  // What to do with a task that was just taken from the board.
  struct Visit {
    bool is_survey = false;
    bool was_cut_short = false;  // In an earlier round.
    TimeLimit limit;
    double earlier_seconds = 0;
  };
  // None if its turn has not come after all, or never will. It is then back on the board.
  std::optional<Visit> begin(size_t index);
  // Finishes the task on the board, or puts it back for more.
  void end(size_t index, const TaskOutcome& outcome);

 private:
  struct Item {
    double weight = 0;
    double work = 1;  // A rough measure of its time. It only orders problems that were not timed.
    std::optional<double> nanoseconds;
    int round = 0;  // The survey is round 0.
    bool is_waiting = true;
    bool was_cut_short = false;
    double seconds = 0;
  };

  double cost(const Item& item) const;
  void queue(size_t index, int round);
  Seconds share_of(const Item& item, Seconds left) const;

  TaskBoard& board_;
  const Clock::time_point end_;
  const Clock::time_point survey_end_;
  std::mutex mutex_;
  std::vector<Item> items_;
  double surveyed_nanoseconds_ = 0;
  double surveyed_work_ = 0;
};

}  // namespace tiletune::sweep
