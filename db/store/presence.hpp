#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "db/store/store.hpp"

namespace tiletune {

// Which series have measurements of one problem, in one state of the database. A problem that was never
// stored costs one lookup, however many builds are asked.
class Presence {
 public:
  explicit Presence(Problem problem) : problem_(std::move(problem)) {}

  const Problem& problem() const { return problem_; }
  bool is_in(Store& store, const Series& series);

 private:
  Problem problem_;
  std::vector<std::pair<std::string, std::optional<int64_t>>> ids_;  // Its stored text depends on the arch.
  std::unordered_map<int64_t, bool> by_series_;
};

bool has_measurements(Store& store, const Series& series, int64_t problem);

}  // namespace tiletune
