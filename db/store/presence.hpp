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

// The IDs and texts of the series' problems of this input type.
std::vector<std::pair<int64_t, std::string>> measured_problems(Store& store, const Series& series,
                                                               DataType type);
// The texts of those that have a winner, in no order. This is several times quicker.
std::vector<std::string> tuned_problem_texts(Store& store, const Series& series, DataType type);

}  // namespace tiletune
