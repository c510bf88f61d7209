#pragma once

#include <optional>

#include "db/select/select.hpp"
#include "db/store/store.hpp"
#include "db/train/set_cover.hpp"

namespace tiletune {

// A list as rocMLIR makes it: the fewest configs such that every problem has one within the threshold of its
// best. A config that may not be offered does not count as any problem's best either. Configs that cover the
// most weight come first. It is made from the first series that may answer the query and has such a list.
// Throws if the CBC solver cannot be loaded.
std::optional<ConfigList> cover_list(Store& store, const Query& query, Op op, DataType type, double threshold,
                                     const CoverSolver& solve = fewest_members);

}  // namespace tiletune
