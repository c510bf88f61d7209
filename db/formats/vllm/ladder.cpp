#include "db/formats/vllm/ladder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>

#include "base/error.hpp"
#include "db/formats/exported_problem.hpp"
#include "db/formats/vllm/file_name.hpp"

namespace tiletune {
namespace {

using LayerList = std::vector<const StoredLayer*>;

// Imported files have no times. One that was given its hidden size and top-k says more than one without.
int standing_of(const StoredLayer* layer) {
  if (layer->has_times) return 0;
  return layer->flags.contains(kHiddenKey) || layer->flags.contains(kTopkKey) ? 1 : 2;
}

// f16 and bf16 share a file.
NamedFlags untyped_flags(const StoredLayer& layer) {
  NamedFlags flags = layer.flags;
  flags.erase("t");
  return flags;
}

std::string spaced(std::string device_name) {
  std::ranges::replace(device_name, '_', ' ');
  return device_name;
}

std::string device_text(const DeviceKey& device) {
  return fmt::format("{} ({}, {} CUs)", device.name, device.arch, device.cus);
}

std::string differing_flags(const NamedFlags& own, const NamedFlags& other) {
  std::string text;
  for (const auto& flag : own) {
    if (std::ranges::count(other, flag) == 0) text += fmt::format(" -{} {}", flag.first, flag.second);
  }
  return text.empty() ? "out that" : text;
}

void check_no_clash(const StoredLayer& one, const StoredLayer& other) {
  const DeviceKey& device = one.series->setup.device;
  const DeviceKey& other_device = other.series->setup.device;
  if (device != other_device) {
    throw InputError(fmt::format("{} and {} share this name; choose one with --arch, --cus or --name",
                                 device_text(device), device_text(other_device)));
  }
  const NamedFlags flags = untyped_flags(one);
  const NamedFlags other_flags = untyped_flags(other);
  if (flags != other_flags) {
    throw InputError(fmt::format(
        "two layers share this name, one with{} and one with{}; choose one with --hidden and --topk",
        differing_flags(flags, other_flags), differing_flags(other_flags, flags)));
  }
}

class RungChooser {
 public:
  RungChooser(Store& store, const Selector& selector, const LayerList& layers, const std::string& build,
              const RungFilter& filter)
      : store_(store),
        selector_(selector),
        layers_(layers),
        filter_(filter),
        query_{first().series->setup.kernels, first().series->setup.device, build},
        wrong_(ExportRule(store, *first().series, build).wrong_configs()) {
    // A config that has run this layer is known to compile for it, and to fit the device.
    std::set<std::string> candidates;
    for (const StoredLayer* layer : layers) {
      if (layer->has_times) candidates.insert(layer->correct_configs.begin(), layer->correct_configs.end());
    }
    query_.candidates.emplace(candidates.begin(), candidates.end());
  }

  Rung choose(int64_t tokens) {
    query_.accepts = [this, tokens](const std::string& perfconfig) {
      return filter_.accepts(tokens, perfconfig);
    };
    for (const StoredLayer* layer : layers_) {
      if (auto rung = stored_rung(*layer, tokens)) return *rung;
    }
    const auto answer = selector_.best(&store_, query_, first().problem_at(tokens));
    if (answer) return {tokens, answer->perfconfig, RungSource::predicted};
    throw InputError(fmt::format("no config that was correct on this layer can serve {} tokens{}", tokens,
                                 filter_.wording));
  }

 private:
  const StoredLayer& first() const { return *layers_.front(); }

  std::optional<Rung> stored_rung(const StoredLayer& layer, int64_t tokens) const {
    const auto winner = layer.winners.find(tokens);
    if (winner == layer.winners.end()) return std::nullopt;
    if (layer.has_times) {
      const auto answer = selector_.measured(&store_, query_, layer.problem_at(tokens));
      return answer ? std::optional(Rung{tokens, answer->perfconfig, RungSource::measured}) : std::nullopt;
    }
    if (wrong_.contains(winner->second) || !filter_.accepts(tokens, winner->second)) return std::nullopt;
    return Rung{tokens, winner->second, RungSource::imported};
  }

  Store& store_;
  const Selector& selector_;
  const LayerList& layers_;
  const RungFilter& filter_;
  Query query_;
  std::set<std::string> wrong_;
};

}  // namespace

std::string_view to_string(RungSource source) {
  constexpr std::array<std::string_view, 3> kNames{"measured", "imported", "predicted"};
  return kNames.at(static_cast<size_t>(source));
}

LayersOfFile::LayersOfFile(std::vector<const StoredLayer*> layers) : layers_(std::move(layers)) {
  std::ranges::stable_sort(layers_, {}, standing_of);
  const int standing = standing_of(&first());
  for (const StoredLayer* layer : layers_) {
    if (standing_of(layer) == standing) check_no_clash(first(), *layer);
  }
  // An imported file stands for any layer of its name, unless it was labelled as another's or is for another
  // device that was renamed.
  const NamedFlags flags = untyped_flags(first());
  const std::string device = spaced(first().series->setup.device.name);
  std::erase_if(layers_, [&](const StoredLayer* layer) {
    return !std::ranges::includes(flags, untyped_flags(*layer)) ||
           spaced(layer->series->setup.device.name) != device;
  });
}

std::vector<Rung> LayersOfFile::rungs(Store& store, const Selector& selector, const std::string& build,
                                      const RungFilter& filter) const {
  std::vector<Rung> rungs;
  if (is_copy()) {
    for (const int64_t tokens : first().order)
      rungs.push_back({tokens, first().winners.at(tokens), RungSource::imported});
    return rungs;
  }
  std::set<int64_t> token_counts(kTokenLadder.begin(), kTokenLadder.end());
  for (const StoredLayer* layer : layers_) token_counts.insert(layer->order.begin(), layer->order.end());
  RungChooser chooser(store, selector, layers_, build, filter);
  for (const int64_t tokens : token_counts) rungs.push_back(chooser.choose(tokens));
  return rungs;
}

}  // namespace tiletune
