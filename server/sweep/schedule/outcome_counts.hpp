#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>

#include "db/store/sweep_queue.hpp"
#include "server/service/service.hpp"
#include "server/sweep/waiting.hpp"

namespace tiletune::sweep {

// Counts a sweep's problems by outcome. Counting reads all its tasks, and clients poll, so the counts are
// kept until the sweep moves on. Those of a long sweep that is running may lag by a few seconds.
class OutcomeCounts final : public ServicePart {
 public:
  using Counts = std::array<int64_t, kProblemOutcomes.size()>;

  explicit OutcomeCounts(Service& service) : service_(service) {}

  Counts of(Store& store, const SweepRow& sweep);

 private:
  struct Entry {
    Counts counts{};
    int64_t done = 0;
    std::optional<int64_t> started;
    Clock::time_point next_count;
  };

  Service& service_;
  std::mutex mutex_;
  std::map<std::pair<uint64_t, std::string>, Entry> entries_;  // By database file and sweep.
};

}  // namespace tiletune::sweep
