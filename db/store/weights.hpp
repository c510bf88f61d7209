#pragma once

#include <cstdint>

#include "db/store/sqlite.hpp"

// How much each problem counts in lists and reports, whatever the kernel set, device and build. These work on
// row IDs. Others set a weight through MeasurementWriter, and find it in a problem's results.
namespace tiletune::rows {

// The latest setting, or 1.
double weight_of(sql::Connection& db, int64_t problem);

// Replaces the origin's own setting if this one is later.
void store_weight(sql::Connection& db, int64_t problem, int64_t origin, int64_t stamp, double weight);

// The settings before this origin's stand again.
void drop_weights(sql::Connection& db, int64_t origin);

// Drops the settings that no longer stand, unless their origin still has measurements.
void prune_weights(sql::Connection& db);

}  // namespace tiletune::rows
