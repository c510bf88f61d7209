#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "db/store/misses.hpp"
#include "server/service/evicted_misses.hpp"
#include "server/service/service.hpp"

namespace tiletune {

// Counts answers, and the queries that had no exact one. A query never waits for the disk: counts are kept
// in memory, and saved every few seconds and at the end.
class Misses final : public ServicePart {
 public:
  explicit Misses(Service& service);

  // `match` is empty if there was no answer.
  void count(const Query& query, const Problem& problem, std::optional<Match> match);

  void count_exact() { ++answers_[static_cast<size_t>(Match::exact)]; }

  // The most requested misses first, leaving out those that have been tuned since.
  std::vector<Miss> wanted(size_t most);

  void stop() override;
  void write_metrics(std::string& text) override;

 private:
  void add_unsaved(MissKey key, MissTally tally);
  void save();

  Service& service_;
  // Indexed by Match. The last counts queries with no answer.
  std::array<std::atomic<int64_t>, 6> answers_{};
  std::mutex saving_;
  std::mutex mutex_;
  MissCounts unsaved_;
  EvictedMisses evicted_;
  bool is_stopping_ = false;
  std::condition_variable wake_;
  std::thread saver_;
};

}  // namespace tiletune
