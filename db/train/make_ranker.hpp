#pragma once

#include "db/select/learned/ranker.hpp"
#include "db/train/efficiency.hpp"

namespace tiletune {

// Chooses the candidate configs and orders the static list greedily, so that each entry most improves on
// those before it. An unmeasured config's efficiency is predicted by the forest, or without one, copied from
// the nearest shape. Configs found wrong on any problem are left out.
Ranker make_ranker(const EfficiencyMatrix& matrix, Forest forest);

// Adds each problem's winner, for a ranker that must answer without the database.
void add_winners(const EfficiencyMatrix& matrix, Ranker& ranker);

}  // namespace tiletune
