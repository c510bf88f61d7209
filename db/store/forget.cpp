#include "db/store/forget.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "db/store/build_order.hpp"
#include "db/store/rows.hpp"
#include "db/store/superseded_rows.hpp"
#include "db/store/sweep_queue.hpp"
#include "db/store/weights.hpp"

namespace tiletune {
namespace {

constexpr int64_t kEveryEpoch = std::numeric_limits<int64_t>::max();

bool matches(const SourceSummary& source, ForgetBy by, const std::string& name) {
  if (by == ForgetBy::host) return source.host == name;
  if (by == ForgetBy::sweep) return source.kind == OriginKind::sweep && source.id == name;
  return source.merged_by == name || (source.kind == OriginKind::import && source.id == name);
}

int64_t count_measurements(sql::Connection& db, const SourceSummary& source) {
  return *db.integer(R"(
      SELECT count(*) FROM origins o CROSS JOIN origin_series s ON s.origin = o.id
      CROSS JOIN measurements m ON m.series = s.series AND m.origin = o.id
      WHERE o.source = ? AND o.host = ? AND o.kind = ?)",
                     source.id, source.host, source.kind);
}

// Each source is named, so that no clock decides which of a host's sweeps came before the retraction.
void record_retractions(sql::Connection& db, ForgetBy by, const std::string& name,
                        const std::vector<SourceSummary>& sources) {
  for (const SourceSummary& source : sources) {
    // A sweep may still be running, so its retraction never expires. A file may be imported again on purpose.
    const int64_t until =
        source.kind == OriginKind::sweep
            ? kEveryEpoch
            : std::max(rows::unretracted_epoch(db, source.id, source.host).value_or(0),
                       db.integer("SELECT max(epoch) FROM origins WHERE source = ?", source.id).value_or(0));
    const bool on_every_host = by != ForgetBy::host && source.id == name;
    db.run("INSERT INTO retractions VALUES (?, ?, ?)", source.id,
           on_every_host ? std::nullopt : std::optional(source.host), until);
  }
}

int64_t delete_rows(sql::Connection& db, int64_t series, const std::set<int64_t>& origins) {
  std::vector<std::pair<int64_t, int64_t>> places;
  for (auto row = db.query("SELECT DISTINCT problem, origin FROM measurements WHERE series = ?", series);
       row.next();) {
    if (origins.contains(row.integer(1))) places.emplace_back(row.integer(0), row.integer(1));
  }
  std::set<int64_t> problems;
  int64_t deleted = 0;
  for (const auto& [problem, origin] : places) {
    deleted += db.run("DELETE FROM measurements WHERE series = ? AND problem = ? AND origin = ?", series,
                      problem, origin);
    problems.insert(problem);
  }
  for (const int64_t origin : origins) {
    db.run("DELETE FROM retests WHERE series = ? AND ? IN (origin, passed_by)", series, origin);
    db.run("DELETE FROM race_notes WHERE series = ? AND origin = ?", series, origin);
    db.run("DELETE FROM problem_spaces WHERE series = ? AND origin = ?", series, origin);
  }
  const auto kind = static_cast<OriginKind>(*db.integer("SELECT kind FROM series WHERE id = ?", series));
  for (const int64_t problem : problems) rows::refresh_winner(db, series, kind, problem);
  db.run(
      "UPDATE series SET measurements = measurements - ?, answers_version = answers_version + 1 WHERE id = ?",
      deleted, series);
  const int64_t build = *db.integer("SELECT build FROM series WHERE id = ?", series);
  rows::tidy_series(db, series);
  // Drop a build that has no rows left, so that the earlier build's results stop being stale.
  db.run("UPDATE builds SET state = ?2, fields = '' WHERE id = ?1 AND id NOT IN (SELECT build FROM series)",
         build, rows::BuildState::forgotten);
  return deleted;
}

}  // namespace

void rows::tidy_series(sql::Connection& db, int64_t series) {
  db.run(R"(DELETE FROM spellings WHERE series = ?1 AND spelling NOT IN (
              SELECT perfconfig_spelling FROM measurements WHERE series = ?1 AND perfconfig_spelling IS NOT NULL))",
         series);
  db.run(R"(DELETE FROM problem_spaces AS s WHERE series = ?1
            AND NOT EXISTS (SELECT 1 FROM measurements WHERE series = ?1 AND problem = s.problem))",
         series);
  db.run(R"(DELETE FROM origin_series WHERE series = ?1 AND origin NOT IN (
              SELECT origin FROM measurements WHERE series = ?1
              UNION SELECT origin FROM problem_spaces WHERE series = ?1))",
         series);
  db.run("DELETE FROM series WHERE id = ? AND measurements = 0", series);
  db.run("UPDATE catalog_version SET version = version + 1");
  note_change(db, std::nullopt);
}

void rows::drop_unused_origins(sql::Connection& db) {
  db.run(
      "DELETE FROM origins WHERE id NOT IN (SELECT origin FROM origin_series UNION SELECT origin FROM "
      "weights)");
}

std::optional<int64_t> rows::unretracted_epoch(sql::Connection& db, const std::string& source,
                                               const std::string& host) {
  const int64_t until =
      db.integer("SELECT max(until) FROM retractions WHERE ifnull(source = ?, 1) AND ifnull(host = ?, 1)",
                 source, host)
          .value_or(-1);
  return until == kEveryEpoch ? std::nullopt : std::optional(until + 1);
}

int64_t rows::apply_retractions(sql::Connection& db) {
  std::map<int64_t, std::set<int64_t>> origins_by_series;
  std::set<int64_t> retracted;
  auto row = db.query(R"(
      SELECT DISTINCT s.series, o.id FROM origins o LEFT JOIN origin_series s ON s.origin = o.id
      JOIN retractions r ON ifnull(r.source = o.source, 1) AND ifnull(r.host = o.host, 1) AND r.until >= o.epoch)");
  while (row.next()) {
    retracted.insert(row.integer(1));
    if (!row.is_null(0)) origins_by_series[row.integer(0)].insert(row.integer(1));
  }
  for (const int64_t origin : retracted) drop_weights(db, origin);
  int64_t deleted = 0;
  for (const auto& [series, origins] : origins_by_series) deleted += delete_rows(db, series, origins);
  drop_unused_origins(db);
  // A retracted import may have superseded rows of other series.
  if (deleted > 0) refresh_superseded(db);
  // Cancel retracted sweeps that are unfinished, since anything more that they measured would be dropped.
  SweepQueue queue(db);
  for (const SweepRow& sweep : queue.unfinished()) {
    if (db.integer("SELECT 1 FROM retractions WHERE source = ?", sweep.id))
      queue.leave(sweep.id, SweepState::cancelled, "its measurements were retracted with `forget`");
  }
  return deleted;
}

std::vector<SourceSummary> list_sources(Store& store) {
  auto row = store.connection().query(R"(
      SELECT kind, source, host, max(description), max(merged_by), min(first_seen) FROM origins GROUP BY 1, 2, 3
      UNION SELECT ?, source, '', 'entries of other libraries', NULL, 0 FROM foreign_entries
            WHERE source NOT IN (SELECT source FROM origins)
      ORDER BY 6, 2, 3)",
                                      OriginKind::import);
  std::vector<SourceSummary> sources;
  while (row.next()) {
    sources.push_back({static_cast<OriginKind>(row.integer(0)), row.text(1), row.text(2), row.text(3),
                       row.text(4), row.integer(5)});
  }
  return sources;
}

Forgotten forget(Store& store, ForgetBy by, const std::string& name, bool dry_run) {
  if (name.empty()) throw InputError("the ID or host to forget is empty");
  sql::Connection& db = store.connection();
  std::optional<sql::Transaction> transaction;
  if (!dry_run) transaction.emplace(db);
  const sql::Snapshot snapshot(db);
  Forgotten forgotten;
  for (SourceSummary& source : list_sources(store)) {
    if (matches(source, by, name)) forgotten.sources.push_back(std::move(source));
  }
  if (dry_run) {
    for (const SourceSummary& source : forgotten.sources)
      forgotten.measurements += count_measurements(db, source);
  } else if (!forgotten.sources.empty()) {
    record_retractions(db, by, name, forgotten.sources);
    forgotten.measurements = rows::apply_retractions(db);
    transaction->commit();
  }
  return forgotten;
}

}  // namespace tiletune
