#include "server/sweep/schedule/outcome_counts.hpp"

namespace tiletune::sweep {

OutcomeCounts::Counts OutcomeCounts::of(Store& store, const SweepRow& sweep) {
  constexpr size_t kMostEntries = 20'000;
  constexpr int64_t kLongSweep = 1000;
  constexpr int kPausePerCount = 50;  // So that polling takes a fixed share of a core.
  Counts counts{};
  if (!sweep.started) {
    counts[static_cast<size_t>(ProblemOutcome::pending)] = sweep.total;
    return counts;
  }
  const std::pair key(service_.reopenings(), sweep.id);
  const std::lock_guard lock(mutex_);
  const Clock::time_point start = Clock::now();
  if (const auto known = entries_.find(key); known != entries_.end()) {
    const Entry& entry = known->second;
    const bool may_lag =
        sweep.state == SweepState::running && sweep.total > kLongSweep && start < entry.next_count;
    if (entry.started == sweep.started && (entry.done == sweep.done || may_lag)) return entry.counts;
  }
  for (const SweptProblem& problem : SweepQueue(store.connection()).problems(sweep.id))
    ++counts[static_cast<size_t>(problem.outcome)];
  if (entries_.size() >= kMostEntries) entries_.clear();
  entries_[key] = {counts, sweep.done, sweep.started, start + kPausePerCount * (Clock::now() - start)};
  return counts;
}

}  // namespace tiletune::sweep
