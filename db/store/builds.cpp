#include "db/store/builds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <set>

#include "base/text.hpp"
#include "db/store/build_order.hpp"
#include "db/store/rows.hpp"
#include "db/store/sweep_queue.hpp"
#include "db/store/weights.hpp"

namespace tiletune {
namespace {

using ProblemIds = std::set<int64_t>;

constexpr std::chrono::microseconds kSweepRecordLife = std::chrono::days(30);

std::vector<int64_t> answered_problems(sql::Connection& db, const Build& build) {
  std::vector<int64_t> problems;
  auto row = db.query("SELECT problem FROM winners WHERE series IN (SELECT id FROM series WHERE build = ?)",
                      build.id);
  while (row.next()) problems.push_back(row.integer(0));
  return problems;
}

// For each build, the problems whose rows must be kept. A query starts at the newest or the pinned build, and
// goes back to the first one with a winner. The builds in between keep their rows too, since those may show
// that a config now gives wrong results.
std::map<int64_t, ProblemIds> needed_problems(sql::Connection& db, const History& history) {
  std::map<int64_t, ProblemIds> needed;
  const std::vector<Build>& builds = history.builds;
  for (const auto start : {builds.begin(), std::ranges::find(builds, true, &Build::pinned)}) {
    ProblemIds answered;
    for (auto build = start; build != builds.end() && !build->name.empty(); ++build) {
      for (const int64_t problem : answered_problems(db, *build)) {
        if (!answered.insert(problem).second) continue;
        for (auto passed = start; passed <= build; ++passed) needed[passed->id].insert(problem);
      }
    }
  }
  return needed;
}

std::vector<const Build*> old_builds(const History& history, int keep) {
  std::vector<const Build*> old;
  int measured = 0;
  for (const Build& build : history.builds) {
    if (measured >= keep && !build.pinned && !build.name.empty()) old.push_back(&build);
    measured += build.series.empty() ? 0 : 1;
  }
  return old;
}

// The configs that were wrong on problem ?2, in the build of series ?1 or an older one. Their correct results
// are evidence too, since those say whether a wrong one was cleared.
constexpr std::string_view kWrongConfigs = R"(
    SELECT m.perfconfig FROM measurements m INDEXED BY wrong_by_problem
    JOIN series s ON s.id = m.series JOIN builds b ON b.id = s.build JOIN builds own USING (kernels, op, device)
    WHERE m.problem = ?2 AND m.status = 1 AND b.place <= own.place
    AND own.id = (SELECT build FROM series WHERE id = ?1))";

// Whether the newer build has a wrong result wherever this one has evidence of any. Without this test, a
// config that is always wrong would keep every nightly build.
bool repeats_evidence(sql::Connection& db, const Build& newer, const Build& build) {
  const std::string unrepeated = fmt::format(R"(
      SELECT 1 FROM measurements k WHERE series = ?1 AND problem = ?2 AND perfconfig IN ({}) AND NOT EXISTS (
        SELECT 1 FROM series s CROSS JOIN measurements m ON m.series = s.id
        WHERE s.build = ?3 AND m.problem = ?2 AND m.perfconfig = k.perfconfig AND m.status = 1))",
                                             kWrongConfigs);
  return std::ranges::none_of(build.series, [&](const Series& series) {
    return std::ranges::any_of(rows::problems_of(db, series, std::nullopt), [&](const auto& problem) {
      return db.integer(unrepeated, series.id, problem.first, newer.id).has_value();
    });
  });
}

void prune_series(Store& store, const Series& series, const ProblemIds& needed, bool drops_all, bool dry_run,
                  PrunedBuild& pruned) {
  sql::Connection& db = store.connection();
  const std::string prunable =
      fmt::format("WHERE series = ?1 AND problem = ?2 AND (?3 OR perfconfig NOT IN ({}))", kWrongConfigs);
  int64_t dropped = 0;
  for (const auto& [problem, text] : rows::problems_of(db, series, std::nullopt)) {
    if (needed.contains(problem)) continue;
    if (dry_run) {
      dropped += *db.integer("SELECT count(*) FROM measurements " + prunable, series.id, problem, drops_all);
      continue;
    }
    db.run("DELETE FROM retests " + prunable, series.id, problem, drops_all);
    db.run("DELETE FROM race_notes " + prunable, series.id, problem, drops_all);
    dropped += db.run("DELETE FROM measurements " + prunable, series.id, problem, drops_all);
    rows::refresh_winner(db, series.id, series.kind, problem);
  }
  pruned.kept += store.size_of(series).measurements - dropped;
  pruned.dropped += dropped;
  if (dry_run || dropped == 0) return;
  db.run(
      "UPDATE series SET measurements = measurements - ?, answers_version = answers_version + 1 WHERE id = ?",
      dropped, series.id);
  rows::tidy_series(db, series.id);
}

void prune_history(Store& store, const History& history, const PruneOptions& options,
                   std::vector<PrunedBuild>& pruned) {
  sql::Connection& db = store.connection();
  const std::vector<const Build*> old = old_builds(history, options.keep);
  if (old.empty()) return;
  std::map<int64_t, ProblemIds> needed = needed_problems(db, history);
  const Build* newer = nullptr;  // The next that remains.
  for (const Build& build : history.builds) {
    if (std::ranges::count(old, &build) == 0) {
      newer = &build;
      continue;
    }
    const bool drops_all =
        needed[build.id].empty() && newer != nullptr && repeats_evidence(db, *newer, build);
    PrunedBuild outcome{history.kernels, history.op, history.device, build.name};
    for (const Series& series : build.series)
      prune_series(store, series, needed[build.id], drops_all, options.dry_run, outcome);
    if (outcome.kept > 0) {
      newer = &build;
    } else if (!options.dry_run) {
      db.run("UPDATE builds SET state = ? WHERE id = ?", rows::BuildState::pruned, build.id);
    }
    if (outcome.dropped > 0 || outcome.kept == 0) pruned.push_back(std::move(outcome));
  }
}

void drop_unused_rows(sql::Connection& db) {
  db.run_script(R"(
      DELETE FROM problems WHERE id NOT IN (SELECT DISTINCT problem FROM measurements)
        AND id NOT IN (SELECT problem FROM weights);
      DELETE FROM spaces WHERE id NOT IN (SELECT space FROM problem_spaces);
      DELETE FROM space_ranges WHERE space NOT IN (SELECT id FROM spaces);
      DELETE FROM perfconfigs WHERE id NOT IN (
        SELECT perfconfig FROM measurements
        UNION SELECT id FROM (SELECT DISTINCT first, last FROM space_ranges)
              CROSS JOIN perfconfigs ON id BETWEEN first AND last);
      DELETE FROM texts WHERE id NOT IN (
        SELECT reason FROM measurements WHERE reason IS NOT NULL
        UNION SELECT problem_spelling FROM measurements WHERE problem_spelling IS NOT NULL
        UNION SELECT spelling FROM spellings))");
}

// Vacuums in steps, which keeps the write-ahead log short and lets other writers in.
void return_free_pages(sql::Connection& db) {
  int64_t before = std::numeric_limits<int64_t>::max();
  for (int64_t pages = 0; (pages = *db.integer("PRAGMA freelist_count")) > 0 && pages < before;
       before = pages) {
    db.run_script("PRAGMA incremental_vacuum(4000)");
  }
  db.shrink_log();
}

}  // namespace

void pin_build(Store& store, const std::optional<std::string>& kernels, const std::string& build) {
  sql::Connection& db = store.connection();
  sql::Transaction transaction(db);
  const auto catalog = store.catalog();
  const int64_t turn = db.integer("SELECT max(pinned_at) FROM pins").value_or(0) + 1;
  bool is_known = false;
  for (const History& history : catalog->histories) {
    if (build.empty() || history.kernels != kernels.value_or(history.kernels) ||
        history.find(build) == nullptr)
      continue;
    is_known = true;
    db.run("REPLACE INTO pins VALUES (?, ?, ?)", history.kernels, build, turn);
  }
  if (!is_known)
    throw InputError(fmt::format("there is no build {}; `tiletune builds` lists them", excerpt(build)));

  std::set<std::pair<std::string, std::string>> holding;
  const auto pinned = store.catalog();
  for (const History* history : pinned->all_histories()) {
    const auto found = std::ranges::find(history->builds, true, &Build::pinned);
    if (found != history->builds.end()) holding.emplace(history->kernels, found->name);
  }
  for (auto pin = db.query("SELECT kernels, build FROM pins"); pin.next();) {
    if (!holding.contains({pin.text(0), pin.text(1)}))
      db.run("DELETE FROM pins WHERE kernels = ? AND build = ?", pin.text(0), pin.text(1));
  }
  transaction.commit();
}

void unpin_builds(Store& store, const std::optional<std::string>& kernels) {
  sql::Transaction transaction(store.connection());
  store.connection().run("DELETE FROM pins WHERE ifnull(kernels = ?, 1)", kernels);
  transaction.commit();
}

std::vector<PrunedBuild> prune(Store& store, const PruneOptions& options) {
  sql::Connection& db = store.connection();
  std::vector<PrunedBuild> pruned;
  {
    std::optional<sql::Transaction> transaction;
    if (!options.dry_run) transaction.emplace(db);
    const sql::Snapshot snapshot(db);
    const auto catalog = store.catalog();
    for (const History& history : catalog->histories) {
      if (history.kernels == options.kernels.value_or(history.kernels))
        prune_history(store, history, options, pruned);
    }
    if (options.dry_run) return pruned;
    rows::prune_weights(db);
    rows::drop_unused_origins(db);
    if (!pruned.empty()) drop_unused_rows(db);
    SweepQueue(db).drop_spent(now_microseconds() - kSweepRecordLife.count());
    transaction->commit();
  }
  return_free_pages(db);
  return pruned;
}

}  // namespace tiletune
