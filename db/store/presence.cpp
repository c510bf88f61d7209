#include "db/store/presence.hpp"

#include <algorithm>

#include "db/store/rows.hpp"

namespace tiletune {

bool Presence::is_in(Store& store, const Series& series) {
  const std::string& arch = series.setup.device.arch;
  auto id = std::ranges::find_if(ids_, [&](const auto& each) { return each.first == arch; });
  if (id == ids_.end()) id = ids_.emplace(id, arch, rows::find_problem(store.connection(), series, problem_));
  if (!id->second) return false;
  const auto [known, is_new] = by_series_.try_emplace(series.id);
  if (is_new) known->second = has_measurements(store, series, *id->second);
  return known->second;
}

bool has_measurements(Store& store, const Series& series, int64_t problem) {
  return store.connection()
      .integer("SELECT 1 FROM measurements WHERE series = ? AND problem = ?", series.id, problem)
      .has_value();
}

}  // namespace tiletune
