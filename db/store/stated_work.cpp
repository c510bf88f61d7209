#include "db/store/stated_work.hpp"

#include "db/store/rows.hpp"

namespace tiletune {

StatedWork rows::current_work(sql::Connection& db, int64_t series, int64_t problem) {
  auto row = db.query(R"(
      SELECT flops, bytes FROM problem_spaces WHERE series = ? AND problem = ?
      ORDER BY generation DESC, flops DESC, bytes DESC LIMIT 1)",
                      series, problem);
  return row.next() ? StatedWork{row.real(0), row.real(1)} : StatedWork();
}

StatedWork stated_work(Store& store, const Setup& setup, const Problem& problem) {
  if (!is_named(op_of(problem))) return {};
  const auto catalog = store.catalog();
  const History* history = catalog->find(setup.kernels, op_of(problem), setup.device);
  const Build* build = history != nullptr ? history->find(setup.build) : nullptr;
  const auto id = rows::find_problem(store.connection(), to_string(problem));
  if (build == nullptr || !id) return {};
  for (const Series& series : build->series) {
    if (const StatedWork work = rows::current_work(store.connection(), series.id, *id); work != StatedWork())
      return work;
  }
  return {};
}

}  // namespace tiletune
