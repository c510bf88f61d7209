#pragma once

#include <functional>

#include "db/select/learned/forest.hpp"
#include "db/train/efficiency.hpp"

namespace tiletune {

// Whether enough problems have more than one result.
bool has_enough_to_learn(const EfficiencyMatrix& matrix);

// Trains deterministically on a sample of bounded size. Returns an empty forest if there is too little data.
// Throws if XGBoost cannot be loaded.
Forest train_forest(
    const EfficiencyMatrix& matrix, const std::function<bool()>& is_cancelled = [] { return false; });

}  // namespace tiletune
