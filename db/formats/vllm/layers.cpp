#include "db/formats/vllm/layers.hpp"

#include <algorithm>
#include <ranges>

#include "db/formats/exported_problem.hpp"
#include "db/formats/vllm/file_name.hpp"

namespace tiletune {
namespace {

// Where an import had a layer's winners.
struct ImportedPlaces {
  std::map<int64_t, int64_t> stamps;  // By token count.
  std::string note;
};

std::optional<int64_t> tokens_of(const Problem& problem) {
  return problem.as<NamedProblem>().size(kTokensKey);
}

NamedFlags layer_flags_of(const Problem& problem) {
  NamedFlags flags = problem.as<NamedProblem>().flags();
  flags.erase(kTokensKey);
  return flags;
}

void restore_imported_order(Store& store, const Series& series, std::map<NamedFlags, StoredLayer>& layers) {
  std::map<StoredLayer*, std::map<std::string, ImportedPlaces>> imports;
  store.for_each_measurement(series, [&](const Origin& origin, const Measurement& row) {
    const auto tokens = tokens_of(row.problem);
    const auto layer = layers.find(layer_flags_of(row.problem));
    if (!tokens || layer == layers.end() || !row.problem_spelling.starts_with(kNoteMark)) return;
    const auto winner = layer->second.winners.find(*tokens);
    if (winner == layer->second.winners.end() || winner->second != row.perfconfig) return;
    ImportedPlaces& places = imports[&layer->second][origin.source];
    places.stamps[*tokens] = row.stamp;
    places.note = row.problem_spelling;
  });
  for (const auto& [layer, sources] : imports) {
    for (const ImportedPlaces& places : sources | std::views::values) {
      if (places.stamps.size() != layer->winners.size()) continue;
      std::ranges::stable_sort(layer->order, {}, [&](int64_t tokens) { return places.stamps.at(tokens); });
      layer->layout = ConfigFileLayout::from_note(places.note);
      break;
    }
  }
}

std::map<NamedFlags, StoredLayer> layers_in(Store& store, const Series& series, const SeriesFilter& filter) {
  std::map<NamedFlags, StoredLayer> layers;
  ExportRule rule(store, series, filter.build);
  store.for_each_problem(series, std::nullopt, [&](const Problem& problem, const ProblemResults& results) {
    const auto tokens = tokens_of(problem);
    if (!tokens || !results.published) return;
    rule.ask_about(problem);
    const NamedFlags flags = layer_flags_of(problem);
    for (const ConfigResult& result : results.configs) {
      if (result.status != Status::ok || !rule.allows(result.perfconfig)) continue;
      StoredLayer& layer = layers.try_emplace(flags, StoredLayer{&series, flags}).first->second;
      if (layer.winners.emplace(*tokens, result.perfconfig).second) layer.order.push_back(*tokens);
      layer.correct_configs.insert(result.perfconfig);
      layer.has_times = layer.has_times || result.nanoseconds;
    }
  });
  for (StoredLayer& layer : layers | std::views::values) std::ranges::sort(layer.order);
  if (series.kind == OriginKind::import) restore_imported_order(store, series, layers);
  return layers;
}

}  // namespace

Problem StoredLayer::problem_at(int64_t tokens) const {
  NamedFlags all = flags;
  all[kTokensKey] = std::to_string(tokens);
  return NamedProblem(to_string(series->op), std::move(all));
}

std::vector<StoredLayer> stored_layers(Store& store, const std::vector<Series>& series,
                                       const SeriesFilter& filter) {
  std::vector<StoredLayer> layers;
  for (const Series& each : series) {
    for (auto& [flags, layer] : layers_in(store, each, filter)) layers.push_back(std::move(layer));
  }
  return layers;
}

}  // namespace tiletune
