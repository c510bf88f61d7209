#include "db/store/weights.hpp"

#include <vector>

#include "db/store/rows.hpp"

namespace tiletune::rows {
namespace {

// Puts the views and trained lists that hold the problem out of date.
void note_if_reweighted(sql::Connection& db, int64_t problem, double before) {
  if (weight_of(db, problem) == before) return;
  const int64_t changed = db.run(R"(
      UPDATE series AS s SET weights_version = weights_version + 1, answers_version = answers_version + 1
      WHERE EXISTS (SELECT 1 FROM measurements m WHERE m.series = s.id AND m.problem = ?))",
                                 problem);
  if (changed > 0) note_change(db, problem);
}

}  // namespace

double weight_of(sql::Connection& db, int64_t problem) {
  auto row = db.query("SELECT weight FROM weights WHERE problem = ? ORDER BY stamp DESC, weight DESC LIMIT 1",
                      problem);
  return row.next() ? row.real(0) : 1;
}

void store_weight(sql::Connection& db, int64_t problem, int64_t origin, int64_t stamp, double weight) {
  const double before = weight_of(db, problem);
  db.run(R"(INSERT INTO weights VALUES (?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET stamp = excluded.stamp, weight = excluded.weight
            WHERE (excluded.stamp, excluded.weight) > (stamp, weight))",
         problem, origin, stamp, weight);
  note_if_reweighted(db, problem, before);
}

void drop_weights(sql::Connection& db, int64_t origin) {
  std::vector<int64_t> problems;
  for (auto row = db.query("SELECT problem FROM weights WHERE origin = ?", origin); row.next();)
    problems.push_back(row.integer(0));
  for (const int64_t problem : problems) {
    const double before = weight_of(db, problem);
    db.run("DELETE FROM weights WHERE problem = ? AND origin = ?", problem, origin);
    note_if_reweighted(db, problem, before);
  }
}

void prune_weights(sql::Connection& db) {
  db.run(R"(
      DELETE FROM weights AS w WHERE stamp < (SELECT max(stamp) FROM weights WHERE problem = w.problem)
      AND origin NOT IN (SELECT id FROM origins WHERE source IN (
        SELECT source FROM origins JOIN origin_series ON origin = id)))");
}

}  // namespace tiletune::rows
