#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/space/builtin_config.hpp"
#include "kernels/space/space.hpp"

// Built-in perfconfigs, for tests that run on every family.
namespace tiletune::testing {

// A family's name, such as "hopper".
using Family = std::string_view;

inline const KernelFamily& family_named(Op op, Family name) {
  const std::vector<KernelFamily>& families = find_operation_space(op)->families;
  return families.at(std::ranges::find(families, name, &KernelFamily::name) - families.begin());
}

inline Family family_of(Op op, std::string_view perfconfig) {
  return parse_builtin_config(perfconfig, op).family->name;
}

// The family's part of the problem's space.
inline std::vector<std::string> family_configs(Family name, const Target& target, const Problem& problem) {
  const Op op = op_of(problem);
  const KernelFamily& family = family_named(op, name);
  std::vector<std::string> configs;
  family.for_each_candidate(target, problem, [&](const FieldValues& values) {
    configs.push_back(canonical_text(*find_operation_space(op), family, values));
    return true;
  });
  return configs;
}

// 0 where the config's family has no such field.
inline int field_of(Op op, std::string_view perfconfig, std::string_view name) {
  const BuiltinConfig config = parse_builtin_config(perfconfig, op);
  const std::vector<FieldFacts>& fields = config.family->fields;
  const auto field = std::ranges::find(fields, name, &FieldFacts::name);
  return field == fields.end() ? 0 : config.values.at(field - fields.begin());
}

inline std::string with_field(Op op, std::string_view perfconfig, std::string_view name, int value) {
  BuiltinConfig config = parse_builtin_config(perfconfig, op);
  const std::vector<FieldFacts>& fields = config.family->fields;
  config.values.at(std::ranges::find(fields, name, &FieldFacts::name) - fields.begin()) = value;
  return canonical_text(config);
}

}  // namespace tiletune::testing
