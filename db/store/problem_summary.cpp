#include "db/store/problem_summary.hpp"

namespace tiletune {

// An import's stamps only number its rows, so its date is its origin's.
std::optional<ProblemSummary> summarize_problem(Store& store, const Series& series,
                                                std::string_view problem) {
  auto row = store.connection().query(R"(
      SELECT (SELECT max(iif(?3, (SELECT first_seen FROM origins WHERE id = m.origin), m.stamp))
              FROM measurements m WHERE m.series = ?1 AND m.problem = p.id
              AND m.perfconfig BETWEEN ifnull(w.perfconfig, 0) AND ifnull(w.perfconfig, ?4)),
             w.perfconfig, w.nanoseconds
      FROM problems p LEFT JOIN winners w ON w.series = ?1 AND w.problem = p.id WHERE p.text = ?2)",
                                      series.id, problem, series.kind == OriginKind::import, INT64_MAX);
  if (!row.next() || row.is_null(0)) return std::nullopt;
  return ProblemSummary{row.integer(0), !row.is_null(1), row.optional_real(2)};
}

}  // namespace tiletune
