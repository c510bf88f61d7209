#include "db/select/greedy_list.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "schemas/operation.hpp"

namespace tiletune {
namespace {

struct Efficiency {
  uint32_t problem;
  float of_best;
};

using Columns = std::map<std::string, std::vector<Efficiency>>;

// If either time is missing, as for an imported winner without one, the winner gets 1 and all others 0.
float efficiency_of(const ConfigResult& result, const ConfigResult& winner) {
  if (!result.nanoseconds || !winner.nanoseconds) return &result == &winner ? 1 : 0;
  // Other configs score just below 1, so that the sweep's winner also wins ties here.
  constexpr float kRunnerUp = 0.9999F;
  return &result == &winner
             ? 1
             : std::min(kRunnerUp, static_cast<float>(*winner.nanoseconds / *result.nanoseconds));
}

std::vector<std::string> choose(const Columns& columns, size_t problems, size_t most) {
  constexpr double kLeastGain = 1e-3;
  std::vector<float> reached(problems, 0);
  std::vector<std::string> chosen;
  while (chosen.size() < most) {
    const Columns::value_type* best = nullptr;
    double best_gain = kLeastGain;
    for (const auto& column : columns) {
      double gain = 0;
      for (const Efficiency& cell : column.second)
        gain += std::max(0.0F, cell.of_best - reached[cell.problem]);
      if (gain > best_gain) std::tie(best, best_gain) = std::pair(&column, gain);
    }
    if (best == nullptr) break;
    for (const Efficiency& cell : best->second)
      reached[cell.problem] = std::max(reached[cell.problem], cell.of_best);
    chosen.push_back(best->first);
  }
  return chosen;
}

}  // namespace

GreedyList make_greedy_list(Store& store, const Series& series, const std::vector<DataType>& types,
                            size_t most, const std::set<std::string>& left_out, bool without_variants) {
  GreedyList list;
  Columns columns;
  uint32_t problems = 0;
  for (const DataType type : types) {
    store.for_each_problem(series, type, [&](const Problem& problem, const ProblemResults& results) {
      if (!results.published || (without_variants && plain_form_of(problem))) return;
      for (const ConfigResult& result : results.configs) {
        if (result.status != Status::ok) break;
        columns[result.perfconfig].push_back({problems, efficiency_of(result, results.configs.front())});
        list.working.insert(result.perfconfig);
      }
      list.measured_types.insert(type);
      ++problems;
    });
  }
  for (const std::string& perfconfig : left_out) columns.erase(perfconfig);
  list.perfconfigs = choose(columns, problems, most);
  return list;
}

}  // namespace tiletune
