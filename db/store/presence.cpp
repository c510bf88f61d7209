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

std::vector<std::pair<int64_t, std::string>> measured_problems(Store& store, const Series& series,
                                                               DataType type) {
  return rows::problems_of(store.connection(), series, type);
}

std::vector<std::string> tuned_problem_texts(Store& store, const Series& series, DataType type) {
  auto row = store.connection().query(
      "SELECT text FROM winners w CROSS JOIN problems p ON p.id = w.problem WHERE series = ? AND type = ?",
      series.id, to_string(on_arch(type, series.setup.device.arch)));
  std::vector<std::string> texts;
  while (row.next()) texts.push_back(row.text(0));
  return texts;
}

}  // namespace tiletune
