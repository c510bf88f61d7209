#include "db/formats/dataset.hpp"

#include <algorithm>
#include <unordered_map>

#include "db/store/speeds.hpp"
#include "db/store/spellings.hpp"
#include "db/store/store.hpp"
#include "kernels/space/perfconfig.hpp"

namespace tiletune {
namespace {

std::vector<std::string> runner_fields_of(Store& store, const Series& series) {
  const auto catalog = store.catalog();
  const History* history = catalog->find(series.setup.kernels, series.op, series.setup.device);
  if (history == nullptr) return {};
  const auto build = std::ranges::find(history->builds, series.setup.build, &Build::name);
  return build != history->builds.end() ? build->fields : std::vector<std::string>();
}

}  // namespace

Dataset load_dataset(Store& store, const Series& series) {
  const sql::Snapshot snapshot(store.connection());
  Dataset dataset{.setup = series.setup, .op = series.op, .fields = runner_fields_of(store, series)};
  std::unordered_map<std::string, uint32_t> indices;
  for (auto& [text, spelling] : oldest_spellings(store, series)) {
    if (is_from_later_release(text, series.setup.kernels, series.op)) continue;
    indices[text] = dataset.configs.size();
    dataset.configs.push_back({text, std::move(spelling)});
  }
  for_each_measured(
      store, series, std::nullopt, [&](const std::string& perfconfig) { return indices.at(perfconfig); },
      [&](MeasuredProblem measured) { dataset.problems.push_back(std::move(measured)); });
  return dataset;
}

void for_each_measured(Store& store, const Series& series, std::optional<DataType> type,
                       const std::function<uint32_t(const std::string& perfconfig)>& index_of,
                       const std::function<void(MeasuredProblem)>& visit) {
  store.for_each_problem(series, type, [&](const Problem& problem, const ProblemResults& results) {
    MeasuredProblem measured{.problem = problem, .has_winner = results.published, .weight = results.weight};
    measured.results.reserve(results.configs.size());
    for (const ConfigResult& result : results.configs) {
      measured.results.push_back({index_of(result.perfconfig), result.status, result.nanoseconds.value_or(0),
                                  result.nanoseconds_under_load.value_or(0)});
    }
    visit(std::move(measured));
  });
}

std::vector<double> speeds_over_winner(std::span<const MeasuredConfig> results) {
  std::vector<ConfigTimes> times(results.size());
  std::ranges::transform(results, times.begin(), [](const MeasuredConfig& result) {
    return ConfigTimes{result.nanoseconds, result.nanoseconds_under_load};
  });
  return speeds_over_winner(times);
}

std::set<std::string> wrong_configs_in(const Dataset& dataset) {
  std::set<std::string> wrong;
  for (const DatasetConfig& config : dataset.configs) {
    if (config.was_wrong_elsewhere && !config.text.empty()) wrong.insert(config.text);
  }
  for (const MeasuredProblem& measured : dataset.problems) {
    for (const MeasuredConfig& result : measured.results) {
      if (result.status == Status::wrong) wrong.insert(dataset.configs[result.config].text);
    }
  }
  return wrong;
}

void mark_wrong_elsewhere(std::set<std::string> perfconfigs, Dataset& dataset) {
  for (const std::string& known : wrong_configs_in(dataset)) perfconfigs.erase(known);
  for (DatasetConfig& config : dataset.configs)
    config.was_wrong_elsewhere |= perfconfigs.erase(config.text) > 0;
  // A built-in table also ranks configs that were never timed.
  if (dataset.setup.kernels != kBuiltinKernels) return;
  for (const std::string& text : perfconfigs) dataset.configs.push_back({text, text, true});
}

}  // namespace tiletune
