#pragma once

#include <span>
#include <vector>

#include "db/store/store.hpp"

namespace tiletune {

// A config's times on one problem, in nanoseconds. 0 is none.
struct ConfigTimes {
  double cold = 0;
  double under_load = 0;  // All of a problem's are from one race.
};

// Each config's speed over that of the first, the winner, and 0 where a time is missing. A config that tied
// with the winner may come out a little above 1.
//
// Times under load decide where both configs have one, and cold times elsewhere. A config that did not reach
// the race under load is never ahead of an entrant that it lost to cold. If it beat them all cold, it is
// ahead of the fastest by no more than that.
std::vector<double> speeds_over_winner(std::span<const ConfigTimes> configs);
std::vector<double> speeds_over_winner(const ProblemResults& results);

}  // namespace tiletune
