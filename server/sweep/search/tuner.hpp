#pragma once

#include <functional>
#include <string>
#include <vector>

#include "db/store/store.hpp"
#include "db/store/sweep_queue.hpp"
#include "server/sweep/options.hpp"
#include "server/sweep/search/problem_timings.hpp"

namespace tiletune::sweep {

// How many of an earlier build's best configs --stale times again.
inline constexpr size_t kEarlierLeaders = 3;

// A problem to tune, with all that the database knows of it.
struct Job {
  Problem problem;
  std::string kernels;
  std::vector<std::string> space;
  ProblemResults stored;
  ProblemResults twin;     // The same problem in the other 16-bit type.
  ProblemResults earlier;  // From an earlier build, for --stale.
  // The winner's time in the newest earlier build that had a full search, rather than just a recheck.
  std::optional<double> searched_nanoseconds;
  // Configs to try first: those that are ranked best, and the entries of the quick-tune list.
  std::vector<std::string> suggested;
  bool has_list = true;
  std::vector<std::string> leaders;  // For the cross pass, the other problems' best configs.
  std::string served;                // In a weighted sweep, the config to compare the winner with.
  TimeLimit limit;
  bool is_survey = false;  // Only `served` is timed, and the task stays pending unless it needs no search.
  bool is_cross_pass = false;
  int64_t sweep_began = 0;  // --remeasure and --retry-failed skip results newer than this.
  // Whether another device could take the job if this one cannot prove that it works.
  bool another_device_can_try = false;
  // A few stored winners of other problems, which show whether the device works at all.
  std::function<std::vector<WatchedRunner::Case>()> witnesses = [] {
    return std::vector<WatchedRunner::Case>();
  };
  std::function<void(const std::string&)> warn = [](const std::string&) {};
};

// Nothing ran, and the device may be the cause. No failure was stored.
struct Inconclusive : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Called with the share of the problem's work that is done.
using Progress = std::function<void(double)>;

// Finds the winner, and records every measurement. The task stays pending if its time ends before it has
// found one. Throws DeviceFault, ProblemFault, Inconclusive and Stopped.
TaskOutcome tune(WatchedRunner& watched, const Job& job, const SweepOptions& options, const Record& record,
                 const Progress& progress);

// The configs that `tune` will measure first, for compiling ahead. With `whole_space`, all that it might try.
std::vector<std::string> configs_to_precompile(WatchedRunner& watched, const Job& job,
                                               const SweepOptions& options, bool whole_space);

}  // namespace tiletune::sweep
