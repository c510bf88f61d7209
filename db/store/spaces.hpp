#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "db/store/store.hpp"

// The configs that runners listed for the problems that they swept. MeasurementWriter stores them.
namespace tiletune {

// A problem's current spaces: none if none was stored, and several only if sweeps in different databases were
// given different ones. A config is in the problem's space if it is in any of them.
using SpaceIds = std::vector<int64_t>;

SpaceIds spaces_of(Store& store, const Series& series, const Problem& problem);
// The perfconfig is in its canonical spelling.
bool spaces_hold(Store& store, const SpaceIds& spaces, const std::string& perfconfig);
// Sorted numbers that stand for the configs.
std::vector<int64_t> members_of(Store& store, const SpaceIds& spaces);

// The problem's spaces if they are stored, an empty list if it has only results of several configs, and else
// nothing. It is given by its ID.
std::optional<SpaceIds> shown_spaces(Store& store, const Series& series, int64_t problem);

// Whether any of the problem's measurements is `inapplicable`.
bool has_inapplicable(Store& store, const Series& series, const Problem& problem);

}  // namespace tiletune
