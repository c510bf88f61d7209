#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "db/store/store.hpp"

namespace tiletune {

// What a list of problems is sorted by.
struct ProblemSummary {
  // When the winner was last timed or imported, in microseconds since 1970. Without a winner, any config.
  int64_t measured = 0;
  bool has_winner = false;
  std::optional<double> nanoseconds;
};

// `problem` is the stored text. There is no summary if the series has not measured it.
std::optional<ProblemSummary> summarize_problem(Store& store, const Series& series, std::string_view problem);

}  // namespace tiletune
