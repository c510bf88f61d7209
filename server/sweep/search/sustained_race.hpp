#pragma once

#include <optional>
#include <vector>

#include "server/sweep/search/problem_timings.hpp"

// A GPU reaches its power limit only after tens of milliseconds of unbroken work. Its clocks then fall, by
// more for some configs than for others, which the short bursts of the usual timing never show.
namespace tiletune::sweep {

// How many leaders of this cold time can race under load in about a second. 0 if the race would tell nothing.
size_t most_sustained_entrants(double cold_nanoseconds);

struct SustainedResult {
  struct Entrant {
    size_t config;
    double nanoseconds;  // Under load.
  };
  std::optional<size_t> winner;
  double winner_nanoseconds = 0;
  std::vector<Entrant> entrants;  // Without those that failed.
};

// Races the configs in turns under unbroken load. Ties go to the earlier one. The yardstick takes no part,
// and no config's time changes.
SustainedResult race_sustained(ProblemTimings& timings, const std::vector<size_t>& configs);

// Lets the device rest until the config is as fast as its cold time again. If it fails, the fastest one left
// stands in. Returns false if the device stays slow.
bool cool_down(ProblemTimings& timings, size_t config, double cold_spread);

}  // namespace tiletune::sweep
