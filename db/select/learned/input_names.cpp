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
  constexpr auto kParts = std::to_array<std::string_view>(
      {"warp", "wave", "stage", "maxnreg", "kpack", "nonkdim", "group", "split", "ctas"});
  const std::string name = lower_case(field);
  return std::ranges::any_of(kParts,
                             [&](std::string_view part) { return name.find(part) != std::string::npos; });
}

std::vector<std::string> words_of_name(std::string_view name) {
  std::vector<std::string> words;
  for (std::string_view word : split(name, '_')) {
    if (word.size() > 2 && lower_case(word.back()) == 's') word.remove_suffix(1);
    words.push_back(lower_case(word));
  }
  return words;
}

// BLOCK_M and BM go with `m`, and ROWS_PER_BLOCK with `n_rows`.
bool is_named_after(std::string_view field, std::string_view key) {
  const std::string last = words_of_name(key).back();
  return std::ranges::count(words_of_name(field), last) > 0 || same_letters(field, "b" + last);
}

// Moves the sizes and extents that belong together to the front. `all_sizes` has those that never vary too.
void pair_sizes_with_extents(const std::vector<std::string>& all_sizes, InputNames& names) {
  std::vector<std::string> extents;
  const auto pair = [&](std::string key, std::string field) {
    std::erase(names.sizes, key);
    std::erase(names.extents, field);
    names.tiled.push_back(std::move(key));
    extents.push_back(std::move(field));
  };
  for (const std::string& key : all_sizes) {
    const auto field =
        std::ranges::find_if(names.extents, [&](const auto& each) { return is_named_after(each, key); });
    if (field != names.extents.end()) pair(key, *field);
  }
  if (names.sizes.size() == 1 && names.extents.size() == 1) pair(names.sizes.front(), names.extents.front());
  names.sizes.insert(names.sizes.begin(), names.tiled.begin(), names.tiled.end());
  names.extents.insert(names.extents.begin(), extents.begin(), extents.end());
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
  std::vector<std::string> all_sizes;
  for (const auto& [key, seen] : keys) {
    if (seen.has_count) all_sizes.push_back(key);
    if (!seen.varies(problems.size())) continue;
    names.keys.push_back(key);
    if (seen.has_count) names.sizes.push_back(key);
  }
  for (const auto& [field, seen] : fields) {
    if (!seen.varies(configs.size())) continue;
    names.fields.push_back(field);
    if (are_named && seen.has_count && !names_resource(field)) names.extents.push_back(field);
  }
  // A key such as `stride_m` must not take the field of `m`.
  std::ranges::stable_sort(all_sizes, {}, &std::string::size);
  pair_sizes_with_extents(all_sizes, names);
  return names;
}

}  // namespace tiletune
