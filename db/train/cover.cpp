#include "db/train/cover.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <tuple>

#include "db/formats/dataset.hpp"
#include "db/select/offer_rule.hpp"
#include "schemas/operation.hpp"

namespace tiletune {
namespace {

std::vector<uint32_t> covering(const MeasuredProblem& measured,
                               const std::function<bool(uint32_t)>& is_usable, double threshold) {
  // Times are computed from TFLOP/s, and rounding must not exclude a config that is exactly at the threshold.
  constexpr double kRounding = 1 + 1e-12;
  std::vector<MeasuredConfig> usable;
  std::ranges::copy_if(measured.results, std::back_inserter(usable), [&](const MeasuredConfig& result) {
    return result.status == Status::ok && is_usable(result.config);
  });
  const std::vector<double> speeds = speeds_over_winner(usable);
  std::vector<uint32_t> configs;
  for (size_t place = 0; place < usable.size(); ++place) {
    if (speeds[place] > 0 && speeds[place] * kRounding >= threshold) configs.push_back(usable[place].config);
  }
  std::ranges::sort(configs);
  return configs;
}

std::vector<DatasetConfig> smallest_cover(const Dataset& dataset, const std::vector<DataType>& types,
                                          double threshold,
                                          const std::function<bool(const std::string&)>& is_allowed,
                                          const CoverSolver& solve) {
  std::vector<std::optional<bool>> usable(dataset.configs.size());
  const auto is_usable = [&](uint32_t config) {
    if (!usable[config]) usable[config] = is_allowed(dataset.configs[config].text);
    return *usable[config];
  };
  std::vector<std::vector<uint32_t>> sets;
  std::map<uint32_t, int> covered;
  std::map<uint32_t, double> covered_weight;
  for (const MeasuredProblem& measured : dataset.problems) {
    if (!measured.has_winner || std::ranges::count(types, input_type(measured.problem)) == 0) continue;
    std::vector<uint32_t> configs = covering(measured, is_usable, threshold);
    for (const uint32_t config : configs) {
      ++covered[config];
      covered_weight[config] += measured.weight;
    }
    if (!configs.empty()) sets.push_back(std::move(configs));
  }
  std::vector<uint32_t> chosen = solve(std::move(sets));
  std::ranges::sort(chosen, {}, [&](uint32_t config) {
    return std::tuple(-covered_weight[config], -covered[config],
                      std::string_view(dataset.configs[config].spelling));
  });
  std::vector<DatasetConfig> configs;
  configs.reserve(chosen.size());
  for (const uint32_t config : chosen) configs.push_back(dataset.configs[config]);
  return configs;
}

}  // namespace

std::optional<ConfigList> cover_list(Store& store, const Query& query, Op op, DataType type, double threshold,
                                     const CoverSolver& solve) {
  const sql::Snapshot one_state(store.connection());
  EvidenceCache evidence;
  OfferRule rule(evidence, &store, query, op, type);
  ConfigList list;
  const auto cover_from = [&](const std::vector<SourceList>& source_lists, bool is_fallback) {
    return any_source(source_lists, [&](const SourceList& /*sources*/, const Source& source) {
      const Series& series = *source.series;
      const std::vector<DataType> types = type_class(on_arch(type, series.setup.device.arch), query.merge);
      if (std::ranges::all_of(types,
                              [&](DataType each) { return store.tuned_problems(series, each, 1).empty(); }))
        return false;
      const Match own_match = store.tuned_problems(series, type, 1).empty() ? Match::merged : Match::exact;
      const Proposal proposal{provenance_of(source, is_fallback ? Match::fallback : own_match), &series};
      list = {.from = proposal.from, .applies = rule.applies(proposal)};
      const auto is_allowed = [&](const std::string& perfconfig) {
        return rule.allows(perfconfig, proposal);
      };
      Dataset dataset = load_dataset(store, series);
      std::erase_if(dataset.problems, [&](const MeasuredProblem& measured) {
        return query.without_variants && plain_form_of(measured.problem);
      });
      for (const DatasetConfig& config : smallest_cover(dataset, types, threshold, is_allowed, solve))
        list.perfconfigs.push_back(query.candidates ? rule.spelling_of(config.text, proposal)
                                                    : config.spelling);
      return !list.perfconfigs.empty();
    });
  };
  if (cover_from(rule.own_devices(), false)) return list;
  for (const SourceList& sources : fallback_sources(*rule.catalog(), query, op)) {
    if (cover_from({sources}, true)) return list;
  }
  return std::nullopt;
}

}  // namespace tiletune
