#include "db/store/correctness.hpp"

namespace tiletune {

std::vector<std::string> problems_with_wrong_results(Store& store, const Series& series) {
  auto row = store.connection().query(R"(
      SELECT text FROM problems WHERE id IN (
        SELECT problem FROM measurements INDEXED BY wrong_measurements WHERE series = ? AND status = 1))",
                                      series.id);
  std::vector<std::string> problems;
  while (row.next()) problems.push_back(row.text(0));
  return problems;
}

std::vector<WrongResult> wrong_results(Store& store, const std::string& problem) {
  auto row = store.connection().query(R"(
      SELECT m.series, c.text FROM measurements m INDEXED BY wrong_by_problem
      CROSS JOIN perfconfigs c ON c.id = m.perfconfig
      WHERE m.problem = (SELECT id FROM problems WHERE text = ?) AND m.status = 1 AND NOT EXISTS (
        SELECT 1 FROM retests r WHERE (r.series, r.problem, r.perfconfig, r.origin, r.stamp)
                                    = (m.series, m.problem, m.perfconfig, m.origin, m.stamp)))",
                                      problem);
  std::vector<WrongResult> results;
  while (row.next()) results.push_back({row.integer(0), row.text(1)});
  return results;
}

bool ran_correctly(Store& store, const Series& series, const std::string& problem,
                   const std::string& perfconfig) {
  return store.connection()
      .integer(R"(
          SELECT 1 FROM measurements WHERE series = ? AND problem = (SELECT id FROM problems WHERE text = ?)
          AND perfconfig = (SELECT id FROM perfconfigs WHERE text = ?) AND status = 0)",
               series.id, problem, perfconfig)
      .has_value();
}

std::optional<std::string> find_correct_run(Store& store, const Series& series, DataType type,
                                            const std::string& perfconfig,
                                            const std::function<bool(const Problem&)>& is_wanted) {
  auto row =
      store.connection().query(R"(
      SELECT p.text FROM winners w CROSS JOIN problems p ON p.id = w.problem
      WHERE w.series = ?1 AND p.type = ?2 AND EXISTS (
        SELECT 1 FROM measurements WHERE series = ?1 AND problem = p.id AND status = 0
        AND perfconfig = (SELECT id FROM perfconfigs WHERE text = ?3)))",
                               series.id, to_string(on_arch(type, series.setup.device.arch)), perfconfig);
  while (row.next()) {
    if (const auto problem = stored_problem(row.view(0), series.op); problem && is_wanted(*problem))
      return row.text(0);
  }
  return std::nullopt;
}

int64_t wrong_results_version(Store& store) {
  return *store.connection().integer("SELECT version + wrong_version FROM catalog_version");
}

}  // namespace tiletune
