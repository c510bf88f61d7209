#include "db/train/report.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "db/select/sources.hpp"
#include "kernels/space/perfconfig.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {
namespace {

std::vector<ListEntryReport> explain_list(const EfficiencyMatrix& matrix, const StoredSeries& stored,
                                          const std::vector<std::string>& list) {
  std::vector<std::string> texts;
  texts.reserve(list.size());
  for (const std::string& perfconfig : list)
    texts.push_back(canonical_perfconfig(perfconfig, matrix.context()));
  ListJudge judge(*matrix.dataset, texts, &stored);
  Curve curve(list.size());
  // Each problem and its best entry, by the efficiency which that entry adds.
  std::multimap<float, std::pair<const Problem*, size_t>, std::greater<>> by_need;
  for (const EfficiencyRow& row : matrix.rows) {
    Outcomes outcomes = judge.outcomes(row);
    curve.add(outcomes, row.weight());
    const float best = best_known(outcomes);
    if (best == 0) continue;
    outcomes.erase(std::ranges::max_element(outcomes), outcomes.end());
    by_need.emplace(best - best_known(outcomes), std::pair(&row.problem(), outcomes.size()));
  }
  std::vector<ListEntryReport> entries;
  entries.reserve(list.size());
  for (const std::string& perfconfig : list)
    entries.push_back({.perfconfig = perfconfig, .up_to_here = curve.at(entries.size() + 1)});
  for (const auto& [problem, entry] : by_need | std::views::values)
    entries[entry].serves.push_back(to_string(*problem));
  return entries;
}

EfficiencySummary twin_winner_efficiency(const Dataset& dataset, const TypeGroup& types) {
  const EfficiencyMatrix matrix = efficiency_matrix(dataset, {DataType::f16, DataType::bf16});
  std::map<Problem, const EfficiencyRow*> rows;
  for (const EfficiencyRow& row : matrix.rows) rows[row.problem()] = &row;
  EfficiencyTally tally;
  for (const EfficiencyRow& row : matrix.rows) {
    const auto twin = rows.find(*merge_twin(row.problem()));
    if (twin == rows.end() || std::ranges::count(types, input_type(row.problem())) == 0) continue;
    // What a merged query would answer: the twin's best config that does not add with atomics.
    for (const MeasuredConfig& result : twin->second->measured->results) {
      if (result.status != Status::ok || adds_with_atomics(matrix.text_of(result.config), matrix.context()))
        continue;
      if (const auto efficiency = row.of(result.config)) tally.add(*efficiency, row.weight());
      break;
    }
  }
  return tally.summary();
}

EfficiencySummary default_efficiency(const EfficiencyMatrix& matrix) {
  const Setup& setup = matrix.dataset->setup;
  const auto target = builtin_target(setup.kernels, setup.device);
  if (!target) return {};
  const ConfigIndex index(*matrix.dataset);
  EfficiencyTally tally;
  for (const EfficiencyRow& row : matrix.rows) {
    const auto config = default_config(*target, row.problem());
    if (const auto efficiency = config ? index.efficiency_on(row, *config) : std::nullopt; efficiency > 0)
      tally.add(*efficiency, row.weight());
  }
  return tally.summary();
}

void add_failures(Store& store, std::optional<DataType> type, SeriesReport& report) {
  constexpr size_t kMostKinds = 50;
  std::map<std::pair<Status, std::string>, FailureReport> kinds;
  store.for_each_problem(report.series, type, [&](const Problem& problem, const ProblemResults& results) {
    if (!results.published) report.problems_without_winner.push_back(to_string(problem));
    for (const ConfigResult& result : results.configs) {
      if (result.status == Status::ok) continue;
      FailureReport& kind = kinds[{result.status, result.reason}];
      if (kind.count++ == 0) kind = {result.status, result.reason, 1, to_string(problem), result.perfconfig};
    }
  });
  for (auto& [key, kind] : kinds) report.failures.push_back(std::move(kind));
  std::ranges::stable_sort(report.failures, std::greater(), [](const FailureReport& kind) {
    return std::pair(kind.status == Status::wrong, kind.count);
  });
  report.failures.resize(std::min(report.failures.size(), kMostKinds));
}

}  // namespace

SeriesReport report_series(Store& store, const Selector& selector, const Series& series,
                           const ReportOptions& options) {
  const Dataset dataset = load_dataset(store, series);
  const Query query{.kernels = series.setup.kernels,
                    .device = series.setup.device,
                    .build = series.setup.build,
                    .merge = options.merge};
  const StoredSeries stored{store, series};
  SeriesReport report{.series = series};
  for (const TypeGroup& types : type_groups(dataset, options.merge)) {
    if (options.type && std::ranges::count(types, on_arch(*options.type, series.setup.device.arch)) == 0)
      continue;
    const EfficiencyMatrix matrix = efficiency_matrix(dataset, types);
    const auto list = selector.quick_tune(&store, query, series.op, types.front());
    TypesReport group{
        .types = types,
        .problems = matrix.rows.size(),
        .held_out = cross_validate(matrix, options.folds, &stored),
        .list = list ? explain_list(matrix, stored, list->perfconfigs) : std::vector<ListEntryReport>(),
        .twin_winner = twin_winner_efficiency(dataset, types),
        .default_config = default_efficiency(matrix)};
    for (const EfficiencyRow& row : matrix.rows) group.measurements += row.measured->results.size();
    report.groups.push_back(std::move(group));
  }
  add_failures(store, options.type, report);
  return report;
}

}  // namespace tiletune
