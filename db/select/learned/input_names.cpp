#include "db/select/learned/input_names.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text.hpp"
#include "schemas/ops/named.hpp"

namespace tiletune {
namespace {

// The values that problems or configs have under one name.
struct SeenValues {
  std::set<std::string> distinct;
  size_t count = 0;
  bool has_count = false;  // Some value is a whole number above 1.

  void add(std::string text, double whole_number) {
    distinct.insert(std::move(text));
    ++count;
    has_count = has_count || whole_number > 1;
  }
  bool varies(size_t holders) const { return distinct.size() > 1 || count < holders; }
};

// Triton's and most other tuners' names for what is no part of a tile.
bool names_resource(std::string_view field) {
  constexpr auto kParts =
      std::to_array<std::string_view>({"warp", "wave", "stage", "maxnreg", "kpack", "nonkdim"});
  const std::string name = lower_case(field);
  return std::ranges::any_of(kParts,
                             [&](std::string_view part) { return name.find(part) != std::string::npos; });
}

bool are_same_whole_fields(std::span<const std::vector<ConfigField>> configs) {
  return std::ranges::all_of(configs, [&](const std::vector<ConfigField>& config) {
    return std::ranges::equal(config, configs.front(), [](const ConfigField& own, const ConfigField& first) {
      return own.name == first.name && std::holds_alternative<int64_t>(own.value);
    });
  });
}

}  // namespace

InputNames input_names(std::span<const Problem> problems, std::span<const std::vector<ConfigField>> configs) {
  const bool are_named = !problems.empty() && is_named(op_of(problems.front()));
  if (!are_named && are_same_whole_fields(configs)) return {};

  std::map<std::string, SeenValues> keys;
  for (const Problem& problem : problems.first(are_named ? problems.size() : 0)) {
    const auto& named = problem.as<NamedProblem>();
    for (const auto& [key, value] : named.flags())
      keys[key].add(value, static_cast<double>(named.size(key).value_or(0)));
  }
  std::map<std::string, SeenValues> fields;
  for (const std::vector<ConfigField>& config : configs) {
    for (size_t index = 0; index < config.size(); ++index) {
      const ConfigField& field = config[index];
      const auto* whole = std::get_if<int64_t>(&field.value);
      fields[name_or_position(field, index)].add(field.text(),
                                                 whole != nullptr ? static_cast<double>(*whole) : 0);
    }
  }

  InputNames names;
  for (const auto& [key, seen] : keys) {
    if (!seen.varies(problems.size())) continue;
    names.keys.push_back(key);
    if (seen.has_count) names.sizes.push_back(key);
  }
  for (const auto& [field, seen] : fields) {
    if (!seen.varies(configs.size())) continue;
    names.fields.push_back(field);
    if (are_named && seen.has_count && !names_resource(field)) names.extents.push_back(field);
  }
  return names;
}

}  // namespace tiletune
