#include "kernels/space/builtin_config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <list>
#include <map>

#include "base/text.hpp"

namespace tiletune {
namespace {

constexpr int kNewestVersion = 2;
// It keeps the product of any three fields within 64 bits.
constexpr int kLargestValue = 1 << 20;
constexpr size_t kNoPlace = 0;  // Place 0 holds the family's number.
constexpr PerfconfigField kFamilyField{"family", "the kernel family's number"};

// How one family's fields lie in each version.
struct FamilyLayout {
  std::vector<size_t> v1_places;  // One for each of its fields.
  std::vector<int> v1_blank;      // A v1 string's values before the family's fields are filled in.
  size_t least_v2_fields = 0;
  std::vector<PerfconfigField> v1_fields;
  std::vector<PerfconfigField> v2_fields;
  std::list<std::string> v1_meanings;  // Of the fields that v1 calls something else.
};

size_t v1_place(const OperationSpace& space, std::string_view name) {
  const auto found = std::ranges::find(space.v1_fields, name);
  return found == space.v1_fields.end() ? kNoPlace : found - space.v1_fields.begin() + 1;
}

FamilyLayout make_layout(const OperationSpace& space, const KernelFamily& family) {
  FamilyLayout layout{.v1_blank = {family.number}, .v1_fields = {kFamilyField}, .v2_fields = {kFamilyField}};
  for (const std::string_view name : space.v1_fields) {
    layout.v1_blank.push_back(0);
    layout.v1_fields.push_back({name, "not used by this family"});
  }
  for (const auto& [name, value] : family.v1_constants) layout.v1_blank[v1_place(space, name)] = value;
  for (const FieldFacts& field : family.fields) {
    const std::string_view v1_name = field.v1_name.empty() ? field.name : field.v1_name;
    const size_t place = field.if_absent ? kNoPlace : v1_place(space, v1_name);
    layout.v1_places.push_back(place);
    if (place != kNoPlace) layout.v1_fields[place] = {v1_name, field.meaning, 0, field.role};
    if (!field.v1_name.empty())
      layout.v1_fields[place].meaning =
          layout.v1_meanings.emplace_back(fmt::format("{}: {}", field.name, field.meaning));
    layout.v2_fields.push_back({field.name, field.meaning, field.if_absent.value_or(0), field.role});
    if (!field.if_absent) layout.least_v2_fields = layout.v1_places.size();
  }
  return layout;
}

// A null family gives v1's fields with no meanings.
const FamilyLayout& layout_of(const OperationSpace& space, const KernelFamily* family) {
  using Key = std::pair<const OperationSpace*, const KernelFamily*>;
  static const auto layouts = [] {
    std::map<Key, FamilyLayout> all;
    for (const OperationSpace* each : operation_spaces()) {
      all[{each, nullptr}] = make_layout(*each, {});
      for (const KernelFamily& own : each->families) all[{each, &own}] = make_layout(*each, own);
    }
    return all;
  }();
  return layouts.at({&space, family});
}

std::vector<int> v1_values(const FamilyLayout& layout, const FieldValues& values) {
  std::vector<int> v1 = layout.v1_blank;
  for (size_t index = 0; index < values.size(); ++index) {
    if (layout.v1_places[index] != kNoPlace) v1[layout.v1_places[index]] = values[index];
  }
  return v1;
}

// As many of the fields as a v2 string needs.
size_t needed_fields(const KernelFamily& family, const FieldValues& values) {
  size_t count = values.size();
  while (count > 0 && family.fields[count - 1].if_absent == values[count - 1]) --count;
  return count;
}

std::vector<int> read_integers(std::string_view body, const std::vector<PerfconfigField>& fields) {
  std::vector<int> values;
  values.reserve(fields.size());
  for (const std::string_view item : split(body, ',')) {
    const std::string_view name = fields[values.size()].name;
    const auto value = to_integer(item);
    if (!value) throw InputError(fmt::format("{} is {}, which is not an integer", name, excerpt(item)));
    if (*value < 0 || *value > kLargestValue)
      throw InputError(fmt::format("{} is {}, outside 0 to {}", name, *value, kLargestValue));
    values.push_back(static_cast<int>(*value));
  }
  return values;
}

BuiltinConfig read_v1(const OperationSpace& space, const PerfconfigSyntax& syntax) {
  const std::vector<PerfconfigField>& fields = layout_of(space, nullptr).v1_fields;
  if (space.v1_fields.empty()) throw InputError(fmt::format("{} has no v1; use v2", to_string(space.op)));
  if (syntax.count() != fields.size()) {
    throw InputError(fmt::format("v1 of {} {} has {} fields, not {}", kBuiltinKernels, to_string(space.op),
                                 fields.size(), syntax.count()));
  }
  std::vector<int> written = read_integers(syntax.body, fields);
  const KernelFamily* family = space.find_family(written[0]);
  if (family == nullptr || !family->is_in_v1) {
    return {.space = &space,
            .flaw = fmt::format("there is no kernel family {} in v1", written[0]),
            .flawed_v1 = std::move(written)};
  }
  BuiltinConfig config{.space = &space, .family = family};
  const FamilyLayout& layout = layout_of(space, family);
  config.values.reserve(family->fields.size());
  for (size_t index = 0; index < family->fields.size(); ++index)
    config.values.push_back(family->fields[index].if_absent.value_or(written[layout.v1_places[index]]));

  const std::vector<int> expected = v1_values(layout, config.values);
  const auto place = static_cast<size_t>(std::ranges::mismatch(written, expected).in1 - written.begin());
  if (place == written.size()) return config;
  config.flaw = fmt::format("the {} family does not use {}, which must be {}", family->name,
                            fields[place].name, expected[place]);
  config.flawed_v1 = std::move(written);
  return config;
}

BuiltinConfig read_v2(const OperationSpace& space, const PerfconfigSyntax& syntax) {
  const int number = read_integers(syntax.body.substr(0, syntax.body.find(',')), {kFamilyField}).front();
  const KernelFamily* family = space.find_family(number);
  if (family == nullptr)
    throw InputError(fmt::format("{} has no kernel family {}", to_string(space.op), number));
  const FamilyLayout& layout = layout_of(space, family);
  const size_t least = layout.least_v2_fields + 1;
  const size_t most = layout.v2_fields.size();
  if (syntax.count() < least || syntax.count() > most) {
    throw InputError(fmt::format(
        "v2 of the {} {} family has {} fields, not {}", family->name, to_string(space.op),
        least == most ? std::to_string(most) : fmt::format("{} to {}", least, most), syntax.count()));
  }
  FieldValues values = read_integers(syntax.body, layout.v2_fields);
  values.erase(values.begin());
  while (values.size() < family->fields.size())
    values.push_back(family->fields[values.size()].if_absent.value());
  return {.space = &space, .family = family, .values = std::move(values)};
}

BuiltinConfig read_any_version(std::string_view text, Op op) {
  const PerfconfigSyntax syntax(text);
  if (syntax.body.find(':') != std::string_view::npos) throw InputError("its prefix or version is unknown");
  const OperationSpace* space = find_operation_space(op);
  if (space == nullptr) throw InputError(fmt::format("there is no built-in {} kernel", to_string(op)));
  const auto subject = [&] { return fmt::format("{} {}", kBuiltinKernels, to_string(op)); };
  if (syntax.prefix != space->prefix)
    throw InputError(fmt::format("{} perfconfigs start with '{}vN:'", subject(), space->prefix));
  if (syntax.version == kNamedVersion) throw InputError(subject() + " perfconfigs are lists of integers");
  if (syntax.version == 1) return read_v1(*space, syntax);
  if (syntax.version == 2) return read_v2(*space, syntax);
  throw InputError(fmt::format("version v{} is unknown; the newest for {} is v{}", syntax.version, subject(),
                               kNewestVersion));
}

std::string spelled_in_v2(const OperationSpace& space, const KernelFamily& family,
                          std::span<const int> values) {
  return fmt::format("{}v2:{}{}{}", space.prefix, family.number, values.empty() ? "" : ",",
                     fmt::join(values, ","));
}

std::string spelled_in_v1(const OperationSpace& space, const std::vector<int>& values) {
  return fmt::format("{}v1:{}", space.prefix, fmt::join(values, ","));
}

}  // namespace

BuiltinConfig parse_builtin_config(std::string_view text, Op op) {
  try {
    return read_any_version(text, op);
  } catch (const InputError& error) {
    throw InputError(fmt::format("perfconfig {}: {}", excerpt(text), error.what()));
  }
}

std::string canonical_text(const OperationSpace& space, const KernelFamily& family,
                           const FieldValues& values) {
  const FamilyLayout& layout = layout_of(space, &family);
  const size_t count = needed_fields(family, values);
  if (family.is_in_v1 && count == layout.least_v2_fields)
    return spelled_in_v1(space, v1_values(layout, values));
  return spelled_in_v2(space, family, std::span(values).first(count));
}

std::string canonical_text(const BuiltinConfig& config) {
  return config.flaw ? spelled_in_v1(*config.space, config.flawed_v1)
                     : canonical_text(*config.space, *config.family, config.values);
}

std::string v2_text(const BuiltinConfig& config) {
  return spelled_in_v2(*config.space, *config.family,
                       std::span(config.values).first(needed_fields(*config.family, config.values)));
}

const std::vector<PerfconfigField>& fields_in_version(const BuiltinConfig& config, int version) {
  const FamilyLayout& layout = layout_of(*config.space, config.family);
  return version == 1 ? layout.v1_fields : layout.v2_fields;
}

std::vector<int64_t> values_in_version(const BuiltinConfig& config, int version) {
  if (config.flaw) return {config.flawed_v1.begin(), config.flawed_v1.end()};
  std::vector<int> values =
      version == 1 ? v1_values(layout_of(*config.space, config.family), config.values) : config.values;
  if (version != 1) values.insert(values.begin(), config.family->number);
  return {values.begin(), values.end()};
}

AlignedConfig aligned(const BuiltinConfig& config) {
  AlignedConfig result{.values = values_in_version(config, 1)};
  for (const PerfconfigField& field : fields_in_version(config, 1)) result.names.push_back(field.name);
  result.is_stated.assign(result.names.size(), true);
  for (const KernelFamily& family : config.space->families) {
    const FamilyLayout& layout = layout_of(*config.space, &family);
    for (size_t index = 0; index < family.fields.size(); ++index) {
      if (layout.v1_places[index] != kNoPlace) continue;
      const std::string_view name = family.fields[index].name;
      const auto place = static_cast<size_t>(std::ranges::find(result.names, name) - result.names.begin());
      if (place == result.names.size()) {
        result.names.push_back(name);
        result.values.push_back(0);
        result.is_stated.push_back(false);
      }
      if (&family != config.family) continue;
      result.values[place] = config.values[index];
      if (index < needed_fields(family, config.values)) result.is_stated[place] = true;
    }
  }
  return result;
}

std::vector<int64_t> values_beyond_v1(const BuiltinConfig& config) {
  const FamilyLayout& layout = layout_of(*config.space, config.family);
  std::vector<int64_t> values;
  for (size_t index = 0; index < config.values.size(); ++index) {
    if (layout.v1_places[index] == kNoPlace) values.push_back(config.values[index]);
  }
  return values;
}

}  // namespace tiletune
