#pragma once

#include <map>
#include <string>
#include <vector>

#include "db/select/select.hpp"
#include "server/sweep/runners/device_runner.hpp"
#include "server/sweep/search/tuner.hpp"

namespace tiletune::sweep {

// Turns what the database knows into one device's work.
class Planner {
 public:
  Planner(Store& store, const Selector& selector, const SweepOptions& options,
          const DeviceRunner& device_runner);

  // The tasks of the runner's lane.
  std::vector<SweepTask> tasks();

  Job job(const SweepTask& task, std::vector<std::string> space);

 private:
  Baseline baseline(const std::string& text);
  std::vector<std::string> settled_list(const std::vector<std::string>& list, const Problem& problem) const;
  void suggest_ranked(Job& job);
  void widen_space(Job& job) const;
  Query query(const Op& op) const;
  std::vector<Series> other_builds(Op op);
  void recall_earlier_builds(Job& job);
  std::vector<WatchedRunner::Case> witnesses(const Problem& left_out);
  std::vector<std::string> stored_problems();
  const std::vector<std::string>& quick_list(const Problem& problem);
  const std::optional<std::vector<std::string>>& untimed_entries(const Problem& problem);
  const std::vector<std::string>& leaders(const Problem& problem);

  using ListKey = std::pair<Op, DataType>;

  Store& store_;
  const Selector& selector_;
  const SweepOptions& options_;
  const DeviceRunner& device_runner_;
  const RunnerInfo& info_;
  std::map<ListKey, std::vector<std::string>> quick_lists_;
  std::map<ListKey, std::optional<std::vector<std::string>>> untimed_entries_;
  std::map<ListKey, std::vector<std::string>> leaders_;
  std::map<int64_t, std::vector<Winner>> fastest_winners_;  // By series.
};

}  // namespace tiletune::sweep
