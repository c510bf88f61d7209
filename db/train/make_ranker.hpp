#pragma once

#include "db/select/learned/ranker.hpp"
#include "db/train/efficiency.hpp"

namespace tiletune {

// Chooses the candidate configs, the static list, and the configs that are worth timing for it. Configs found
// wrong on any problem are left out. Only an embedded table needs a plain list, as a database has the times
// to make one.
Ranker make_ranker(const EfficiencyMatrix& matrix, Forest forest, bool with_plain_list = false);

// Adds each problem's winner, for a ranker that must answer without the database.
void add_winners(const EfficiencyMatrix& matrix, Ranker& ranker);

}  // namespace tiletune
