#include "db/store/changes.hpp"

#include <unordered_set>

#include "db/store/correctness.hpp"
#include "db/store/rows.hpp"

namespace tiletune {

void rows::note_change(sql::Connection& db, std::optional<int64_t> problem) {
  // No problem has the ID 0, and every release takes a change that it cannot read for a change of everything.
  db.run("INSERT INTO changes (problem) VALUES (?)", problem.value_or(0));
}

std::optional<std::vector<ChangedProblem>> problems_changed_since(Store& store, int64_t change) {
  auto row = store.connection().query(R"(
      SELECT c.id, p.id, text FROM changes c LEFT JOIN problems p ON p.id = c.problem WHERE c.id > ? ORDER BY c.id)",
                                      change);
  std::vector<ChangedProblem> problems;
  std::unordered_set<int64_t> seen;
  while (row.next()) {
    if (row.integer(0) != ++change || row.is_null(1)) return std::nullopt;
    if (seen.insert(row.integer(1)).second) problems.push_back({row.integer(1), row.text(2)});
  }
  return problems;
}

ChangeFeed::Changes ChangeFeed::poll(Store& store) {
  store.catch_up();
  sql::Connection& db = store.connection();
  const sql::Snapshot snapshot(db);
  // This also goes up when the catalog changes.
  const int64_t version = wrong_results_version(store);
  const int64_t last_change = db.integer("SELECT max(id) FROM changes").value_or(0);
  constexpr int64_t kMostRead = 1000;  // Queries wait meanwhile.
  Changes changes{.everything = version != version_ || last_change < last_change_ ||
                                last_change - last_change_ > kMostRead};
  if (!changes.everything && last_change != last_change_) {
    auto problems = problems_changed_since(store, last_change_);
    changes.everything = !problems;
    if (problems) changes.problems = std::move(*problems);
  }
  version_ = version;
  last_change_ = last_change;
  return changes;
}

}  // namespace tiletune
