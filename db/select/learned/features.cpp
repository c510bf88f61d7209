#include "db/select/learned/features.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

#include "base/text.hpp"
#include "db/select/learned/named_features.hpp"
#include "kernels/space/builtin_config.hpp"
#include "kernels/space/perfconfig.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {
namespace {

// Where each kind of feature starts. The 29 that are derived from the work and the tile come first.
constexpr size_t kAttributesAt = 29;
constexpr size_t kValuesAt = 38;
constexpr size_t kLeastCyclesAt = 61;  // A built-in config's values end before this.
constexpr size_t kSlownessAt = 62;
constexpr size_t kElementSizeAt = 63;
constexpr size_t kLaterAttributesAt = kUsualFeatureCount;
constexpr size_t kLaterValuesAt = 80;

// A config's fields by name, whatever the name's case and underscores.
class NamedValues {
 public:
  NamedValues(const Perfconfig& config, const std::vector<std::string>& runner_fields) : config_(config) {
    if (config.fields != nullptr) return;
    for (const std::string& field : runner_fields) {
      user_names_.push_back(lower_case(field));
      std::erase(user_names_.back(), '_');
    }
    // Without field names, assume that the tile comes first, as in most tuners. If not, the trees ignore it.
    if (user_names_.empty()) user_names_ = {"blockm", "blockn", "blockk"};
  }

  double first_of(std::initializer_list<std::string_view> names, double otherwise) const {
    for (const std::string_view name : names) {
      if (const auto value = find(name); value > 0) return static_cast<double>(*value);
    }
    return otherwise;
  }

 private:
  std::optional<int64_t> find(std::string_view name) const {
    if (config_.fields != nullptr) return config_.value_of(name);
    std::string wanted = lower_case(name);
    std::erase(wanted, '_');
    const auto index = static_cast<size_t>(std::ranges::find(user_names_, wanted) - user_names_.begin());
    return index < std::min(user_names_.size(), config_.values.size()) ? std::optional(config_.values[index])
                                                                       : std::nullopt;
  }

  const Perfconfig& config_;
  std::vector<std::string> user_names_;
};

ConfigTraits builtin_traits(const std::string& perfconfig, Op op) {
  const BuiltinConfig config = parse_builtin_config(perfconfig, op);
  ConfigTraits traits{.values = values_in_version(config, 1),
                      .later_values = values_beyond_v1(config),
                      .family = config.family->number};
  for (size_t index = 0; index < config.values.size(); ++index) {
    const double value = config.values[index];
    if (value == 0) continue;
    switch (config.family->fields[index].role) {
      case FieldRole::tile_rows:
        traits.tile.rows = value;
        break;
      case FieldRole::tile_columns:
        traits.tile.columns = value;
        break;
      case FieldRole::tile_depth:
        traits.tile.depth = value;
        break;
      case FieldRole::packs_batches:
        traits.tile.packs_batches = true;
        break;
      case FieldRole::split:
        traits.parts = value;
        break;
      case FieldRole::stages:
        traits.stages = value;
        break;
      case FieldRole::workers:
        traits.waves *= value;
        break;
      case FieldRole::cluster_rows:
        traits.cluster_rows = value;
        break;
      case FieldRole::cluster_columns:
        traits.cluster_columns = value;
        break;
      case FieldRole::other:
        break;
    }
  }
  return traits;
}

void place_values(const std::vector<int64_t>& values, size_t start, size_t end, Features& features) {
  for (size_t index = 0; index < std::min(values.size(), end - start); ++index)
    features[start + index] = coded(static_cast<double>(values[index]) + 1);  // -1 often means "automatic".
}

// The names of the config's whole numbers, in order, or none if they have none.
std::vector<std::string> names_of_numbers(const std::vector<ConfigField>& fields) {
  std::vector<std::string> names;
  for (const ConfigField& field : fields) {
    if (std::holds_alternative<int64_t>(field.value)) names.push_back(field.name);
  }
  return std::ranges::count(names, "") == 0 ? names : std::vector<std::string>();
}

void read_by_name(const std::vector<ConfigField>& fields, const InputNames& names, ConfigTraits& traits) {
  std::map<std::string, const ConfigField*> by_name;
  for (size_t index = 0; index < fields.size(); ++index)
    by_name.emplace(name_or_position(fields[index], index), &fields[index]);
  for (const std::string& name : names.fields)
    traits.codes.push_back(by_name.contains(name) ? coded_field(*by_name.at(name)) : 0);
  for (const std::string& name : names.extents)
    traits.extents.push_back(
        std::max(by_name.contains(name) ? by_name.at(name)->number().value_or(1) : 1, 1.0));
}

void place_codes(const std::vector<uint16_t>& codes, Features& features) {
  size_t place = kValuesAt;
  for (const uint16_t code : codes) {
    if (place == kCluesAt) return;
    features[place++] = code;
    if (place == kElementSizeAt) place = kLaterValuesAt;
  }
}

Features attribute_features(const Problem& problem) {
  Features features{};
  size_t place = kAttributesAt;
  for (const Attribute& attribute : attributes_of(problem)) {
    if ((attribute.traits & Attribute::kNotRanked) != 0) continue;
    if (place == kLaterValuesAt)
      throw std::logic_error("the ranker has no room for " + std::string(attribute.name));
    features[place++] = coded(attribute.value);
    if (place == kValuesAt) place = kLaterAttributesAt;
  }
  return features;
}

template <class... Numbers>
std::array<double, sizeof...(Numbers)> doubles(Numbers... numbers) {
  return {static_cast<double>(numbers)...};
}

}  // namespace

ConfigTraits traits_of(const std::string& perfconfig, const ConfigContext& context,
                       const std::vector<std::string>& fields, const InputNames& inputs) {
  if (context.kernels == kBuiltinKernels) return builtin_traits(perfconfig, context.op);
  // A runner may use a rocMLIR perfconfig version that this release cannot parse. Use its raw integers then.
  std::optional<Perfconfig> parsed = parse_if_readable(perfconfig, context);
  Perfconfig config = parsed ? std::move(*parsed) : Perfconfig{.values = perfconfig_integers(perfconfig)};
  const bool is_by_name = !inputs.fields.empty() || !inputs.extents.empty();
  const std::vector<ConfigField> own =
      is_by_name ? user_config_fields(perfconfig, fields) : std::vector<ConfigField>();
  // Where the config has a table of fields, its values must stay in that table's order.
  if (is_by_name && config.fields == nullptr) {
    config.values.clear();
    for (const ConfigField& field : own) {
      if (const auto* whole = std::get_if<int64_t>(&field.value)) config.values.push_back(*whole);
    }
  }
  const NamedValues named(config, is_by_name ? names_of_numbers(own) : fields);
  ConfigTraits traits{.tile = context.op->guess_tile([&](auto names) { return named.first_of(names, 0); })};
  traits.parts = named.first_of({"split_k", "split_kv", "splitK", "splitKFactor"}, 1);
  traits.stages = named.first_of({"stages", "numStages"}, 1);
  traits.waves = named.first_of({"waves_m", "waves", "numWaves", "num_warps", "warps"}, 1) *
                 named.first_of({"waves_n"}, 1);
  if (const double wave_area = named.first_of({"mPerWave"}, 0) * named.first_of({"nPerWave"}, 0);
      wave_area > 0) {
    traits.waves = named.first_of({"mPerBlock", "mPerBlockG0"}, 1) *
                   named.first_of({"nPerBlock", "nPerBlockG0"}, 1) / wave_area;
    traits.stages = std::fmod(named.first_of({"schedule"}, 1), 2) == 0 ? 2 : 1;
  }
  traits.cluster_rows = named.first_of({"cluster_m", "cluster", "numCTAs"}, 1);
  traits.cluster_columns = named.first_of({"cluster_n"}, 1);
  if (is_by_name) {
    read_by_name(own, inputs, traits);
  } else {
    traits.values = std::move(config.values);
  }
  return traits;
}

ProblemFeatures::ProblemFeatures(const Setup& setup, const Problem& problem, const InputNames& names)
    : work_(work_of(problem)), problem_(problem), target_(target_for(setup.device)) {
  constexpr int kUsualCus = 128;
  constexpr int kUsualSharedBytes = 64 << 10;
  cus_ = setup.device.cus > 0 ? setup.device.cus : (target_ ? target_->cus : kUsualCus);
  shared_bytes_ = target_ && target_->shared_bytes > 0 ? target_->shared_bytes : kUsualSharedBytes;
  if (is_named(op_of(problem))) {
    named_ = named_inputs(problem, names);
    return;
  }
  attributes_ = attribute_features(problem);
  element_bytes_ = size_of(input_type(problem));
  is_fp8_ = is_fp8(input_type(problem));
  if (!target_ || setup.kernels != kBuiltinKernels) return;
  leaders_ = leading_configs(*target_, problem, kLeaderCount);
  if (!leaders_.empty()) least_cycles_ = estimated_cycles(*target_, problem, leaders_.front());
  // A space lists one family after another.
  const auto family_of = [&](const std::string& text) {
    return parse_builtin_config(text, op_of(problem)).family->number;
  };
  for (auto first = leaders_.begin(); first != leaders_.end();) {
    const int family = family_of(*first);
    first_times_[family] = time_clues(*target_, problem, *first).times.front();
    first = std::partition_point(first, leaders_.end(),
                                 [&](const std::string& text) { return family_of(text) == family; });
  }
}

void ProblemFeatures::place_clues(const std::string& perfconfig, const ConfigTraits& config,
                                  Features& features) const {
  const auto first = first_times_.find(config.family);
  if (!target_ || first == first_times_.end() || first->second == 0) return;
  const TimeClues clues = time_clues(*target_, problem_, perfconfig);
  static_assert(kCluesAt + sizeof(TimeClues) / sizeof(double) == kFeatureCount);
  const auto after_times = std::ranges::transform(clues.times, features.begin() + kCluesAt,
                                                  [&](double time) { return coded(time / first->second); });
  std::ranges::transform(clues.counts, after_times.out, coded);
}

std::optional<double> ProblemFeatures::estimated_slowness(const std::string& perfconfig) const {
  if (!target_ || !least_cycles_) return std::nullopt;
  const auto cycles = estimated_cycles(*target_, problem_, perfconfig);
  return cycles ? std::optional(*cycles / *least_cycles_) : std::nullopt;
}

Features ProblemFeatures::with(const std::string& perfconfig, const ConfigTraits& config) const {
  if (named_) return named_features(*named_, config, cus_);
  const double batches = work_.batches;
  const double rows = work_.rows;
  const double columns = work_.columns;
  const double depth = work_.depth;
  const double packed = config.tile.packs_batches ? work_.batches_sharing_operands : 1;
  const double g = batches / packed;
  const double m = rows * packed;
  const double tile_m = config.tile.rows > 0 ? config.tile.rows : m;
  const double tile_n = config.tile.columns > 0 ? config.tile.columns : columns;
  const double tile_k = config.tile.depth > 0 ? config.tile.depth : depth;
  const double tiles_m = std::ceil(m / (tile_m * config.cluster_rows)) * config.cluster_rows;
  const double tiles_n = std::ceil(columns / (tile_n * config.cluster_columns)) * config.cluster_columns;
  const double blocks = g * tiles_m * tiles_n * config.parts;
  const double steps = std::ceil(depth / (tile_k * config.parts));
  const double step_bytes =
      (work_.inner_depth > 0 ? work_.inner_depth + tile_n : tile_m + tile_n) * tile_k * element_bytes_;
  const double shared_share = step_bytes * config.stages / shared_bytes_;
  const double accumulators = tile_m * tile_n / config.waves;
  constexpr double kMostWaves = 32;
  const double resident =
      std::clamp(std::floor(std::min(1 / shared_share, kMostWaves / config.waves)), 1.0, kMostWaves);
  const double rounds = std::ceil(blocks / cus_);
  const double resident_rounds = std::ceil(blocks / (cus_ * resident));
  const double least_bytes =
      (work_.inner_depth > 0 ? (work_.inner_depth + columns) * batches / work_.batches_sharing_operands
                             : (rows + columns) * batches) *
      depth * element_bytes_;
  const double work = batches * rows * columns * depth;
  const auto place = std::ranges::find(leaders_, perfconfig) - leaders_.begin();

  const auto derived = doubles(
      batches, rows, columns, depth, batches * rows * columns / cus_, work, work / least_bytes,
      rows / columns, blocks / cus_, blocks / (rounds * cus_), blocks / (resident_rounds * resident * cus_),
      resident, steps, steps / config.stages, m / (tiles_m * tile_m), columns / (tiles_n * tile_n),
      depth / (steps * tile_k * config.parts), tile_m * tile_n / (tile_m + tile_n), accumulators,
      shared_share, blocks * steps * step_bytes / least_bytes,
      // The busiest CU's arithmetic and loads, each relative to the ideal.
      rounds * steps * tile_m * tile_n * tile_k * cus_ / work,
      rounds * steps * step_bytes * cus_ / least_bytes, resident_rounds * steps,
      std::min(blocks / cus_, resident) * step_bytes * config.stages,
      (config.parts - 1) * batches * rows * columns / least_bytes, tiles_m, tiles_n,
      static_cast<size_t>(place) < leaders_.size() ? static_cast<size_t>(place) : kLeaderCount);

  static_assert(std::tuple_size_v<decltype(derived)> == kAttributesAt);
  Features features = attributes_;
  std::ranges::transform(derived, features.begin(), coded);
  features[kElementSizeAt] = coded(is_fp8_ ? 1.5 : element_bytes_);
  place_values(config.values, kValuesAt, kElementSizeAt, features);
  place_values(config.later_values, kLaterValuesAt, kCluesAt, features);
  place_codes(config.codes, features);
  place_clues(perfconfig, config, features);
  if (const auto slowness = estimated_slowness(perfconfig)) {
    features[kSlownessAt] = coded(*slowness - 0.9);  // The offset gives ratios near 1 finer steps.
    features[kLeastCyclesAt] = coded(least_cycles_.value_or(0));
  }
  return features;
}

}  // namespace tiletune
