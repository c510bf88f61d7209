#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "kernels/space/operation_space.hpp"

// The perfconfigs of the built-in kernel set. Both versions start with the family's number. In v1 the
// operation's shared fields follow, and in v2 the family's own.
//
// A config's canonical text is the oldest and shortest that says it: v1 if it can be, and otherwise v2
// without the last fields while they have their `if_absent` values. So adding a field changes no stored text.
namespace tiletune {

struct BuiltinConfig {
  const OperationSpace* space = nullptr;
  const KernelFamily* family = nullptr;  // Null for a v1 string whose number is no family's.
  FieldValues values;

  // A v1 string may set fields that its family lacks. It can be stored, but runs nowhere.
  std::optional<std::string> flaw;
  std::vector<int> flawed_v1;  // Such a string's values.
};

// Reads any version. Throws InputError with the cause. It checks the form, not whether the config can run.
BuiltinConfig parse_builtin_config(std::string_view text, Op op);

std::string canonical_text(const BuiltinConfig& config);
std::string canonical_text(const OperationSpace& space, const KernelFamily& family,
                           const FieldValues& values);
// Without the added fields that are as if absent, so a new field does not change it. The config must have no
// flaw.
std::string v2_text(const BuiltinConfig& config);

// The names and meanings of a version's values, the family's number first.
const std::vector<PerfconfigField>& fields_in_version(const BuiltinConfig& config, int version);
std::vector<int64_t> values_in_version(const BuiltinConfig& config, int version);

// Values whose positions mean the same in all of an operation's configs, whatever their families and
// versions: v1's, and then each name that v1 has no place for. A field that the config's family lacks is 0.
struct AlignedConfig {
  std::vector<std::string_view> names;
  std::vector<int64_t> values;
  std::vector<bool> is_stated;  // Whether the column is one of v1, or is in the canonical text.
};
AlignedConfig aligned(const BuiltinConfig& config);

// Of the family's fields that v1 has no place for. Their positions never change, which stored rankers need.
std::vector<int64_t> values_beyond_v1(const BuiltinConfig& config);

// Between a family's own struct and text.
template <class Config, class Family = typename Config::Family>
std::string to_string(const Config& config) {
  const OperationSpace& space = *find_operation_space(typename Family::ProblemType().op());
  return canonical_text(space, *space.find_family(Family::space.number), values_of_config<Family>(config));
}

template <class Config, class Family = typename Config::Family>
Config parse_config(std::string_view text) {
  const BuiltinConfig config = parse_builtin_config(text, typename Family::ProblemType().op());
  if (config.flaw || config.family->number != Family::space.number)
    throw InputError(std::string(text) + " is no config of the " + std::string(Family::space.name) +
                     " family");
  return config_from_values<Family>(config.values);
}

}  // namespace tiletune
