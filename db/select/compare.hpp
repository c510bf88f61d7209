#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/store/store.hpp"

namespace tiletune {

// How a problem changed between two builds, the worst first. `wrong` and `failed` refer to its old winner.
enum class Verdict { wrong, failed, slower, faster };

std::string_view to_string(Verdict verdict);

struct Change {
  Setup setup;  // The new build's.
  std::string problem;
  Verdict verdict = Verdict::slower;
  std::string reason;
  Winner before;
  std::optional<Winner> after;
  std::optional<double> former_winner_nanoseconds;  // On the new build.
  // New time / old time. For `slower`, it is the worse of the new winner's ratio and the old winner's, since
  // compilers may still be using the old winner.
  std::optional<double> ratio;
};

struct Comparison {
  std::vector<Change> changes;  // Those beyond the measurements' noise, the worst first.
  int compared = 0;
  int not_retuned = 0;
};

// Compares every problem that has a winner in the old build. Only times from the same timing method are
// compared.
void compare_builds(Store& store, const Build& old_build, const Build& new_build, Comparison& comparison);

}  // namespace tiletune
