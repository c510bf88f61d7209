#include "db/train/cover.hpp"

#include <algorithm>
#include <map>

#include "db/formats/dataset.hpp"
#include "db/select/selector_cache.hpp"
#include "db/train/set_cover.hpp"
#include "kernels/space/perfconfig.hpp"

namespace tiletune {
namespace {

// A config's results, summarized over all problems.
struct Standing {
  bool is_wrong = false;
  bool works_in_type = false;
  bool works_in_twin = false;
};

std::vector<bool> usable_configs(const Dataset& dataset, DataType type, const CoverOptions& options) {
  std::vector<Standing> standings(dataset.configs.size());
  for (const MeasuredProblem& measured : dataset.problems) {
    for (const MeasuredConfig& result : measured.results) {
      Standing& standing = standings[result.config];
      standing.is_wrong |= result.status == Status::wrong;
      standing.works_in_type |= result.status == Status::ok && input_type(measured.problem) == type;
      standing.works_in_twin |=
          result.status == Status::ok && input_type(measured.problem) == twin_type(type);
    }
  }
  const ConfigContext context{dataset.setup.kernels, dataset.setup.device.arch, dataset.op, type};
  std::vector<bool> usable(standings.size());
  for (size_t config = 0; config < usable.size(); ++config) {
    const Standing& standing = standings[config];
    const std::string& text = dataset.configs[config].text;
    usable[config] =
        !standing.is_wrong &&
        (standing.works_in_type || (standing.works_in_twin && !adds_with_atomics(text, context))) &&
        (!options.accepts || options.accepts(text));
  }
  return usable;
}

std::vector<uint32_t> covering(const MeasuredProblem& measured, const std::vector<bool>& usable,
                               double threshold) {
  // Times are computed from TFLOP/s, and rounding must not exclude a config that is exactly at the threshold.
  constexpr double kRounding = 1 + 1e-12;
  std::vector<uint32_t> configs;
  double best = 0;
  for (const MeasuredConfig& result : measured.results) {
    if (result.status != Status::ok || !usable[result.config]) continue;
    if (configs.empty()) best = result.nanoseconds;
    if (configs.empty() || (result.nanoseconds > 0 && best * kRounding >= threshold * result.nanoseconds))
      configs.push_back(result.config);
  }
  std::ranges::sort(configs);
  return configs;
}

}  // namespace

std::vector<std::string> smallest_cover(Store& store, const Series& series, DataType type,
                                        const CoverOptions& options) {
  const Dataset dataset = load_dataset(store, series);
  type = on_arch(type, series.setup.device.arch);
  const std::vector<bool> usable = usable_configs(dataset, type, options);
  std::vector<std::vector<uint32_t>> sets;
  std::map<uint32_t, int> covered;
  for (const MeasuredProblem& measured : dataset.problems) {
    const DataType own = input_type(measured.problem);
    if (!measured.has_winner || (own != type && !(options.merge && own == twin_type(type)))) continue;
    std::vector<uint32_t> configs = covering(measured, usable, options.threshold);
    for (const uint32_t config : configs) ++covered[config];
    if (!configs.empty()) sets.push_back(std::move(configs));
  }
  std::vector<uint32_t> chosen = fewest_members(std::move(sets));
  std::ranges::sort(chosen, {}, [&](uint32_t config) {
    return std::pair<int, std::string_view>(-covered[config], dataset.configs[config].spelling);
  });
  std::vector<std::string> perfconfigs;
  perfconfigs.reserve(chosen.size());
  for (const uint32_t config : chosen) perfconfigs.push_back(dataset.configs[config].spelling);
  return perfconfigs;
}

std::optional<ConfigList> cover_list(Store& store, const Query& query, Op op, DataType type,
                                     double threshold) {
  const auto catalog = store.catalog();
  ConfigList list;
  const auto cover_from = [&](const std::vector<SourceList>& source_lists, bool is_fallback) {
    return any_source(source_lists, [&](const SourceList& sources, const Source& source) {
      const std::set<std::string> wrong = wrong_configs(store, sources, source);
      const auto accepts = [&](const std::string& perfconfig) {
        return !wrong.contains(perfconfig) &&
               is_readable(perfconfig, {query.kernels, query.device.arch, op, type}) &&
               (!query.accepts || query.accepts(perfconfig));
      };
      list.perfconfigs = smallest_cover(store, *source.series, type,
                                        {.threshold = threshold, .merge = query.merge, .accepts = accepts});
      const Match own_match = store.winners(*source.series, type).empty() ? Match::merged : Match::exact;
      list.from = provenance_of(source, is_fallback ? Match::fallback : own_match);
      return !list.perfconfigs.empty();
    });
  };
  if (cover_from(own_sources(store, *catalog, query, op), false)) return list;
  for (const SourceList& sources : fallback_sources(*catalog, query, op)) {
    if (cover_from({sources}, true)) return list;
  }
  return std::nullopt;
}

}  // namespace tiletune
