#include "db/store/superseded_rows.hpp"

#include <map>

#include "db/store/rows.hpp"

namespace tiletune::rows {

std::vector<ImportedRow> imported_rows(sql::Connection& db, int64_t series, int64_t problem) {
  std::vector<ImportedRow> imported;
  auto row = db.query(R"(
      SELECT m.perfconfig, m.origin, c.text, o.source, m.status, m.role, m.nanoseconds FROM measurements m
      CROSS JOIN perfconfigs c ON c.id = m.perfconfig CROSS JOIN origins o ON o.id = m.origin
      WHERE m.series = ? AND m.problem = ?)",
                      series, problem);
  while (row.next()) {
    imported.push_back({{row.integer(0), row.integer(1)},
                        row.text(2),
                        row.text(3),
                        static_cast<Status>(row.integer(4)),
                        static_cast<Role>(row.integer(5)),
                        row.optional_real(6)});
  }
  return imported;
}

std::string portable_name(sql::Connection& db, int64_t series) {
  auto row = db.query(R"(
      SELECT printf('%Q %Q %Q %d %d %Q %Q %d', b.kernels, b.name, d.arch, d.cus, d.chiplets, d.name, s.method, s.kind)
      FROM series s JOIN builds b ON b.id = s.build JOIN devices d ON d.id = b.device WHERE s.id = ?)",
                      series);
  return row.next() ? row.text(0) : "";
}

std::set<ConfigOrigin> superseded_rows(sql::Connection& db, int64_t series, int64_t problem) {
  if (!db.integer("SELECT 1 FROM problems p CROSS JOIN superseded s ON s.problem = p.text WHERE p.id = ?",
                  problem))
    return {};
  const std::vector<ImportedRow> imported = imported_rows(db, series, problem);

  // Turns decide only between imports that replaced each other. Two databases may give two imports the same
  // turn. The source then decides, the same way in both.
  auto record = db.query(R"(
      SELECT s.source, s.perfconfig FROM problems p
      CROSS JOIN superseded s ON s.problem = p.text AND s.series = ?
      CROSS JOIN replacing_imports later ON later.source = s.by_source
      WHERE p.id = ? AND later.epoch >= (SELECT max(epoch) FROM origins WHERE source = s.by_source)
      AND NOT EXISTS (
        SELECT 1 FROM replacing_imports own CROSS JOIN superseded back INDEXED BY superseded_by_sources
        WHERE own.source = s.source AND (own.turn, s.source) > (later.turn, s.by_source)
        AND (back.source, back.by_source) = (s.by_source, s.source)))",
                         portable_name(db, series), problem);
  std::set<std::pair<std::string, std::string>> holding;
  while (record.next()) holding.emplace(record.text(0), record.text(1));
  std::set<ConfigOrigin> superseded;
  for (const ImportedRow& row : imported) {
    if (holding.contains({row.source, ""}) || holding.contains({row.source, row.perfconfig}))
      superseded.insert(row.ids);
  }
  for (const ImportedRow& row : imported) {
    if (row.status == Status::wrong) superseded.erase(row.ids);
  }
  return superseded;
}

std::set<std::string> superseded_perfconfigs(sql::Connection& db, const Series& series) {
  if (!db.integer("SELECT 1 FROM superseded WHERE series = ?", portable_name(db, series.id))) return {};
  std::set<std::string> perfconfigs;
  std::set<std::string> standing;
  for (const auto& [problem, text] : problems_of(db, series, std::nullopt)) {
    const std::set<ConfigOrigin> superseded = superseded_rows(db, series.id, problem);
    for (const ImportedRow& row : imported_rows(db, series.id, problem))
      (superseded.contains(row.ids) ? perfconfigs : standing).insert(row.perfconfig);
  }
  std::erase_if(perfconfigs, [&](const std::string& perfconfig) { return standing.contains(perfconfig); });
  return perfconfigs;
}

void refresh_superseded(sql::Connection& db) {
  std::map<std::string, int64_t> series;
  for (auto row = db.query("SELECT id FROM series"); row.next();)
    series.emplace(portable_name(db, row.integer(0)), row.integer(0));
  bool is_any_refreshed = false;
  for (auto row =
           db.query("SELECT DISTINCT s.series, p.id FROM superseded s JOIN problems p ON p.text = s.problem");
       row.next();) {
    const auto found = series.find(row.text(0));
    if (found == series.end()) continue;
    refresh_winner(db, found->second, OriginKind::import, row.integer(1));
    db.run("DELETE FROM rankers WHERE series = ?", found->second);
    db.run("DELETE FROM trainings WHERE series = ?", found->second);
    db.run("UPDATE catalog_version SET version = version + 1");
    is_any_refreshed = true;
  }
  if (is_any_refreshed) note_change(db, std::nullopt);
}

}  // namespace tiletune::rows
