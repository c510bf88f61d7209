#include "db/formats/vllm/config_export.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "db/formats/vllm/file_name.hpp"

namespace tiletune {
namespace {

using Entries = std::vector<ConfigFileEntry>;

// An entry's keys go to the kernel as keywords, and one that it does not know stops the server.
bool is_accepted_key(std::string_view key, std::string_view consumer, const StoredLayer& layer) {
  static const std::set<std::string_view> kEveryKernels{
      kBlockSizeM, "BLOCK_SIZE_N", "BLOCK_SIZE_K", "GROUP_SIZE_M", "num_warps", "num_stages", "num_ctas"};
  static const std::set<std::string_view> kAmdOptions{"waves_per_eu", "matrix_instr_nonkdim", "kpack"};
  if (kAmdOptions.contains(key)) return !canonical_arch(layer.series->setup.device.arch).starts_with("sm_");
  if (key == "SPLIT_K") return consumer == kVllm && to_string(layer.series->op) == kFusedMoeOp;
  if (key == "USE_TMA") return consumer == kSglang && layer.flags.contains(kDownKey);
  return kEveryKernels.contains(key);
}

std::optional<int64_t> block_size_m(const std::vector<ConfigField>& fields) {
  const auto field = std::ranges::find(fields, kBlockSizeM, &ConfigField::name);
  const auto* size = field != fields.end() ? std::get_if<int64_t>(&field->value) : nullptr;
  return size != nullptr ? std::optional(*size) : std::nullopt;
}

// As the consumers look it up: the nearest entry, and the earlier of two.
std::optional<int64_t> block_size_m_at(const Entries& entries, int64_t tokens) {
  const auto distance = [&](const ConfigFileEntry& entry) { return std::abs(entry.tokens - tokens); };
  return block_size_m(std::ranges::min_element(entries, {}, distance)->fields);
}

// SGLang sorts the tokens into blocks once for both gemms, and asserts that their configs agree.
void check_down_agrees(const Entries& down, const Entries& main) {
  std::set<int64_t> token_counts;
  for (const Entries* entries : {&down, &main}) {
    std::set<int64_t> keys;
    for (const ConfigFileEntry& entry : *entries) keys.insert(entry.tokens);
    int64_t previous = *keys.begin();
    for (const int64_t key : keys) {
      const int64_t halfway = (std::exchange(previous, key) + key) / 2;
      token_counts.insert({halfway, halfway + 1, key});
    }
  }
  for (const int64_t tokens : token_counts) {
    const auto own = block_size_m_at(down, tokens);
    const auto other = block_size_m_at(main, tokens);
    if (own == other) continue;
    throw InputError(
        fmt::format("at {} tokens its {} is {}, and the main file's is {}; SGLang needs them equal", tokens,
                    kBlockSizeM, own.value_or(0), other.value_or(0)));
  }
}

// There, a prediction may well be slower than the consumer's default, which the file displaces.
std::vector<int64_t> far_token_counts(const std::vector<Rung>& rungs) {
  constexpr int64_t kFarthest = 16;
  std::vector<int64_t> far;
  for (const Rung& rung : rungs) {
    const auto is_tuned_nearby = [&](const Rung& other) {
      return other.source != RungSource::predicted &&
             std::max(rung.tokens, other.tokens) <= kFarthest * std::min(rung.tokens, other.tokens);
    };
    if (rung.source == RungSource::predicted && std::ranges::none_of(rungs, is_tuned_nearby))
      far.push_back(rung.tokens);
  }
  return far;
}

class ConfigExporter {
 public:
  ConfigExporter(Store& store, const Selector& selector, const ConfigExportOptions& options)
      : store_(store), selector_(selector), options_(options) {}

  ConfigExport run() && {
    const std::vector<std::vector<Series>> devices = find_series(store_, options_.filter);
    for (const std::vector<Series>& series : devices) {
      const Op& op = series.front().op;
      if (!is_named(op) || (to_string(op) != kFusedMoeOp && to_string(op) != kBlockMatmulOp)) continue;
      for (StoredLayer& layer : stored_layers(store_, series, options_.filter)) file_away(std::move(layer));
    }
    // A main file's name sorts before that of its `_down` file.
    for (const auto& [name, layers] : by_name_) {
      try {
        write(name, LayersOfFile(layers));
      } catch (const InputError& error) {
        result_.refusals.push_back(fmt::format("{}: {}", name, error.what()));
      }
    }
    if (!result_.files.empty() && options_.filter.kernels != options_.consumer) {
      result_.warnings.push_back(fmt::format("these configs are from the kernel set {}, not from {}",
                                             excerpt(options_.filter.kernels), options_.consumer));
    }
    return std::move(result_);
  }

 private:
  std::string name_of(const StoredLayer& layer, NamedFlags flags) const {
    const std::string device = options_.device_name.value_or(layer.series->setup.device.name);
    if (device.empty()) throw InputError("its device has no name; give one with --device-name");
    return config_file_name({std::string(to_string(layer.series->op)), std::move(flags), device},
                            options_.consumer);
  }

  void file_away(StoredLayer layer) {
    for (const auto& [key, value] : options_.layer_sizes) {
      if (const auto own = layer.flags.find(key); own != layer.flags.end() && own->second != value) return;
    }
    try {
      const std::string name = name_of(layer, layer.flags);
      by_name_[name].push_back(&layers_.emplace_back(std::move(layer)));
    } catch (const InputError& error) {
      const NamedProblem problem(to_string(layer.series->op), layer.flags);
      result_.refusals.push_back(fmt::format("{}: {}", to_string(Problem(problem)), error.what()));
    }
  }

  std::vector<ConfigField> fields_in(const StoredLayer& layer, const std::string& perfconfig) {
    const Setup& setup = layer.series->setup;
    return fields_of(&store_, perfconfig, {setup.kernels, setup.device.arch, layer.series->op},
                     {.device = setup.device, .build = setup.build});
  }

  // The entries of the file that a `_down` file goes with. Null for any other file.
  const Entries* main_entries(const std::string& name, const StoredLayer& layer) {
    NamedFlags flags = layer.flags;
    if (flags.erase(kDownKey) == 0) return nullptr;
    const std::string main = name_of(layer, std::move(flags));
    if (const auto found = written_.find(main); found != written_.end()) return &found->second;
    if (by_name_.contains(main)) throw InputError("its main file is left out");
    result_.warnings.push_back(fmt::format(
        "{}: its main file is not in this export, so their {} is not compared", name, kBlockSizeM));
    return nullptr;
  }

  void write(const std::string& name, const LayersOfFile& layers) {
    const StoredLayer& layer = layers.first();
    const Entries* main = main_entries(name, layer);
    RungFilter filter;
    if (main != nullptr) {
      filter.wording = fmt::format(" with the main file's {}", kBlockSizeM);
      filter.accepts = [&](int64_t tokens, const std::string& perfconfig) {
        return block_size_m(fields_in(layer, perfconfig)) == block_size_m_at(*main, tokens);
      };
    }
    std::vector<Rung> rungs = layers.rungs(store_, selector_, options_.filter.build, filter);
    // The consumer's own file may be for a newer version, with keys that are not known here.
    const bool is_own_copy = layers.is_copy() && options_.filter.kernels == options_.consumer;
    Entries entries;
    std::set<std::string> dropped;
    for (const Rung& rung : rungs) {
      ConfigFileEntry& entry = entries.emplace_back(ConfigFileEntry{rung.tokens});
      for (ConfigField& field : fields_in(layer, rung.perfconfig)) {
        if (!is_own_copy && !is_accepted_key(field.name, options_.consumer, layer)) {
          dropped.insert(field.name);
        } else if (std::holds_alternative<int64_t>(field.value) ||
                   std::holds_alternative<bool>(field.value)) {
          entry.fields.push_back(std::move(field));
        } else {
          throw InputError(
              fmt::format("{} is not a whole number in {}", excerpt(field.name), excerpt(rung.perfconfig)));
        }
      }
      if (!block_size_m(entry.fields))
        throw InputError(fmt::format("the config {} has no {}", excerpt(rung.perfconfig), kBlockSizeM));
    }
    if (main != nullptr) check_down_agrees(entries, *main);
    for (const std::string& key : dropped) {
      result_.warnings.push_back(
          fmt::format("{}: left out {}, which {} does not take", name, excerpt(key), options_.consumer));
    }
    if (const auto far = far_token_counts(rungs); !far.empty()) {
      result_.warnings.push_back(fmt::format(
          "{}: nothing was tuned near M = {}, so those entries may be slow", name, fmt::join(far, ", ")));
    }
    const ConfigFileLayout layout = is_own_copy ? layer.layout : ConfigFileLayout();
    result_.files.push_back({name, config_file_text(entries, layout), std::move(rungs)});
    written_[name] = std::move(entries);
  }

  Store& store_;
  const Selector& selector_;
  const ConfigExportOptions& options_;
  std::deque<StoredLayer> layers_;
  std::map<std::string, std::vector<const StoredLayer*>> by_name_;
  std::map<std::string, Entries> written_;
  ConfigExport result_;
};

}  // namespace

ConfigExport export_config_files(Store& store, const Selector& selector, const ConfigExportOptions& options) {
  const sql::Snapshot one_state(store.connection());
  return ConfigExporter(store, selector, options).run();
}

}  // namespace tiletune
