#include "db/store/spaces.hpp"

#include <algorithm>

#include "db/store/rows.hpp"

namespace tiletune {

SpaceIds rows::current_spaces(sql::Connection& db, int64_t series, int64_t problem) {
  SpaceIds spaces;
  auto row = db.query(R"(
      SELECT space FROM problem_spaces WHERE series = ?1 AND problem = ?2
      AND generation = (SELECT max(generation) FROM problem_spaces WHERE series = ?1 AND problem = ?2))",
                      series, problem);
  while (row.next()) {
    if (std::ranges::count(spaces, row.integer(0)) == 0) spaces.push_back(row.integer(0));
  }
  return spaces;
}

int64_t rows::intern_space(sql::Connection& db, std::vector<std::string> perfconfigs) {
  std::ranges::sort(perfconfigs);
  perfconfigs.erase(std::ranges::unique(perfconfigs).begin(), perfconfigs.end());
  LineHash hash;
  for (const std::string& perfconfig : perfconfigs) hash.add(perfconfig);
  if (const auto known = db.integer("SELECT id FROM spaces WHERE digest = ?", hash.value)) return *known;

  std::vector<int64_t> ids;
  ids.reserve(perfconfigs.size());
  for (const std::string& perfconfig : perfconfigs) {
    db.run("INSERT OR IGNORE INTO perfconfigs (text) VALUES (?)", perfconfig);
    ids.push_back(*db.integer("SELECT id FROM perfconfigs WHERE text = ?", perfconfig));
  }
  std::ranges::sort(ids);
  db.run("INSERT INTO spaces (digest) VALUES (?)", hash.value);
  const int64_t space = db.last_insert_id();
  for (size_t first = 0, last = 0; first < ids.size(); first = ++last) {
    while (last + 1 < ids.size() && ids[last + 1] == ids[last] + 1) ++last;
    db.run("INSERT INTO space_ranges VALUES (?, ?, ?)", space, ids[first], ids[last]);
  }
  return space;
}

std::vector<std::string> rows::space_texts(sql::Connection& db, int64_t space) {
  std::vector<std::string> perfconfigs;
  auto row = db.query(
      "SELECT text FROM space_ranges CROSS JOIN perfconfigs ON id BETWEEN first AND last WHERE space = ?",
      space);
  while (row.next()) perfconfigs.push_back(row.text(0));
  return perfconfigs;
}

SpaceIds spaces_of(Store& store, const Series& series, const Problem& problem) {
  const auto id = rows::find_problem(store.connection(), series, problem);
  return id ? rows::current_spaces(store.connection(), series.id, *id) : SpaceIds();
}

bool spaces_hold(Store& store, const SpaceIds& spaces, const std::string& perfconfig) {
  return std::ranges::any_of(spaces, [&](int64_t space) {
    return store.connection().integer(R"(
        SELECT id <= (SELECT last FROM space_ranges WHERE space = ? AND first <= id ORDER BY first DESC LIMIT 1)
        FROM perfconfigs WHERE text = ?)",
                                      space, perfconfig) == 1;
  });
}

std::vector<int64_t> members_of(Store& store, const SpaceIds& spaces) {
  std::vector<int64_t> members;
  for (const int64_t space : spaces) {
    auto row = store.connection().query("SELECT first, last FROM space_ranges WHERE space = ?", space);
    while (row.next()) {
      for (int64_t id = row.integer(0), last = row.integer(1); id <= last; ++id) members.push_back(id);
    }
  }
  std::ranges::sort(members);
  return members;
}

std::optional<SpaceIds> shown_spaces(Store& store, const Series& series, int64_t problem) {
  sql::Connection& db = store.connection();
  SpaceIds spaces = rows::current_spaces(db, series.id, problem);
  const bool is_shown = !spaces.empty() || db.integer(R"(
      SELECT (SELECT min(perfconfig) FROM measurements WHERE series = ?1 AND problem = ?2)
           < (SELECT max(perfconfig) FROM measurements WHERE series = ?1 AND problem = ?2))",
                                                      series.id, problem) == 1;
  return is_shown ? std::optional(std::move(spaces)) : std::nullopt;
}

bool has_inapplicable(Store& store, const Series& series, const Problem& problem) {
  sql::Connection& db = store.connection();
  return db
      .integer("SELECT 1 FROM measurements WHERE series = ? AND problem = ? AND status = ?", series.id,
               rows::find_problem(db, series, problem), Status::inapplicable)
      .has_value();
}

}  // namespace tiletune
