#include "db/select/learned/named_features.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "schemas/ops/named.hpp"

namespace tiletune {
namespace {

// These leave room for the derived features, however many flags and fields there are.
constexpr size_t kMostKeyFeatures = 16;
constexpr size_t kMostFieldFeatures = 24;

constexpr uint16_t kCodeOfZero = 29'000;
constexpr uint16_t kFirstCategoryCode = 58'000;

// Features in the order of their use. Those that find no room are dropped.
class FeatureList {
 public:
  void add(double value) { add_code(coded(value)); }
  void add_codes(const std::vector<uint16_t>& codes, size_t most) {
    for (size_t index = 0; index < std::min(codes.size(), most); ++index) add_code(codes[index]);
  }
  const Features& features() const { return features_; }

 private:
  void add_code(uint16_t code) {
    if (count_ < kCluesAt) features_[count_++] = code;
  }

  Features features_{};
  size_t count_ = 0;
};

template <class Visit>
void for_each_pair(const std::vector<double>& values, Visit visit) {
  for (size_t second = 1; second < values.size(); ++second) {
    for (size_t first = 0; first < second; ++first) visit(values[first], values[second]);
  }
}

template <class Visit>
void for_each_tiling(const NamedInputs& problem, const ConfigTraits& config, Visit visit) {
  for (size_t key = 0; key < problem.sizes.size(); ++key) {
    for (size_t field = 0; field < config.extents.size(); ++field) {
      if (field < problem.tiled && field != key) continue;
      const double size = problem.sizes[key];
      visit(size, config.extents[field], std::ceil(size / config.extents[field]));
    }
  }
}

double product_of_all(const std::vector<double>& values) {
  double product = 1;
  for (const double value : values) product *= value;
  return product;
}

// A kernel usually loops over one tiled size, and its grid covers the others. These figures take `loop` for
// it.
void add_launch_features(const NamedInputs& problem, const ConfigTraits& config, size_t loop, double cus,
                         FeatureList& list) {
  double blocks = config.parts;
  double area = 1;
  double edges = 0;
  for (size_t index = 0; index < problem.sizes.size(); ++index) {
    if (index == loop) continue;
    const double extent = index < problem.tiled ? config.extents[index] : 1;
    blocks *= std::ceil(problem.sizes[index] / extent);
    area *= extent;
    edges += index < problem.tiled ? extent : 0;
  }
  const double depth = config.extents[loop];
  const double steps = std::ceil(problem.sizes[loop] / (depth * config.parts));
  const double rounds = std::ceil(blocks / cus);
  const double volume = product_of_all(problem.sizes);
  edges = std::max(edges, 1.0);
  for (const double value :
       {blocks / cus, blocks / (rounds * cus), steps, area / config.waves, area / edges,
        edges * depth * config.stages, volume / problem.sizes[loop],
        // The busiest CU's arithmetic and loads, each relative to the problem.
        rounds * cus * steps * area * depth / volume, rounds * cus * steps * edges * depth / volume})
    list.add(value);
}

}  // namespace

// A float's exponent and top eight mantissa bits.
uint16_t coded(double value) {
  return value > 0
             ? static_cast<uint16_t>(std::bit_cast<uint32_t>(static_cast<float>(std::min(value, 1e30))) >> 15)
             : 0;
}

uint16_t coded_field(const ConfigField& field) {
  if (const auto number = field.number())
    return static_cast<uint16_t>(kCodeOfZero + (*number < 0 ? -1 : 1) * (coded(std::abs(*number)) / 2));
  const auto* boolean = std::get_if<bool>(&field.value);
  const auto hash = static_cast<uint64_t>(boolean != nullptr ? int{*boolean} : label_of(field.text()));
  return static_cast<uint16_t>(kFirstCategoryCode + hash % (UINT16_MAX - kFirstCategoryCode));
}

NamedInputs named_inputs(const Problem& problem, const InputNames& names) {
  const auto& named = problem.as<NamedProblem>();
  NamedInputs inputs{.tiled = std::min({names.tiled.size(), names.sizes.size(), names.extents.size()})};
  for (const std::string& key : names.keys) {
    const auto value = named.value(key);
    ConfigField field{.value = std::string(value.value_or(""))};
    if (const auto size = named.size(key)) field.value = *size;
    inputs.codes.push_back(value ? coded_field(field) : 0);
  }
  for (const std::string& key : names.sizes)
    inputs.sizes.push_back(std::max(static_cast<double>(named.size(key).value_or(1)), 1.0));
  return inputs;
}

Features named_features(const NamedInputs& problem, const ConfigTraits& config, double cus) {
  FeatureList list;
  list.add_codes(problem.codes, kMostKeyFeatures);
  list.add_codes(config.codes, kMostFieldFeatures);

  const double volume = product_of_all(problem.sizes);
  const double tile = product_of_all(config.extents);
  for (const double value :
       {volume, tile, tile / config.waves, tile * config.stages, volume / tile, volume / tile * config.waves})
    list.add(value);

  for_each_tiling(problem, config,
                  [&](double size, double extent, double /*tiles*/) { list.add(size / extent); });
  for_each_tiling(problem, config, [&](double size, double extent, double tiles) {
    list.add(size / (tiles * extent));  // What padding leaves of the work.
  });
  for (size_t loop = 0; loop < problem.tiled; ++loop) add_launch_features(problem, config, loop, cus, list);
  for (const double extent : config.extents) list.add(extent / config.waves);
  for (const double size : problem.sizes) list.add(size / config.waves);
  for_each_pair(config.extents, [&](double one, double other) { list.add(one * other / config.waves); });
  // Blocks and waves on the device, if the grid covers this size alone.
  for_each_tiling(problem, config, [&](double /*size*/, double /*extent*/, double tiles) {
    list.add(tiles * config.waves);
    list.add(tiles / (std::ceil(tiles / cus) * cus));
  });
  for_each_pair(problem.sizes, [&](double one, double other) { list.add(one / other); });
  for_each_pair(config.extents, [&](double one, double other) { list.add(one / other); });
  return list.features();
}

}  // namespace tiletune
