#include "kernels/space/automatic.hpp"

#include <algorithm>
#include <optional>

#include "kernels/space/space.hpp"

namespace tiletune {
namespace {

std::optional<BuiltinConfig> read(std::string_view perfconfig, Op op) {
  try {
    BuiltinConfig config = parse_builtin_config(perfconfig, op);
    return config.flaw ? std::nullopt : std::optional(std::move(config));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

bool is_automatic_field(const BuiltinConfig& config, size_t index) {
  return config.family->fields[index].can_be_automatic && config.values[index] == 0;
}

bool is_automatic(const BuiltinConfig& config) {
  for (size_t index = 0; !config.flaw && index < config.values.size(); ++index) {
    if (is_automatic_field(config, index)) return true;
  }
  return false;
}

bool is_automatic(std::string_view perfconfig, Op op) {
  const auto config = read(perfconfig, op);
  return config && is_automatic(*config);
}

BuiltinConfig settled(const Target& target, const Problem& problem, BuiltinConfig config) {
  if (is_automatic(config) && config.family->runs_on(target))
    config.values = config.family->settle(target, problem, config.values);
  return config;
}

std::string settled_perfconfig(const Target& target, const Problem& problem, std::string_view perfconfig) {
  auto config = read(perfconfig, op_of(problem));
  if (!config || !is_automatic(*config) || why_declined(problem)) return std::string(perfconfig);
  return canonical_text(settled(target, on_arch(problem, target.arch), std::move(*config)));
}

std::vector<std::string> automatic_forms(std::string_view perfconfig, Op op) {
  auto config = read(perfconfig, op);
  if (!config) return {};
  std::vector<std::string> forms;
  for (const bool is_split : {true, false}) {
    bool has_field = false;
    for (size_t index = 0; index < config->values.size(); ++index) {
      const FieldFacts& field = config->family->fields[index];
      if (!field.can_be_automatic || (field.role == FieldRole::split) != is_split) continue;
      config->values[index] = 0;
      has_field = true;
    }
    if (has_field) forms.push_back(canonical_text(*config));
  }
  return forms;
}

bool may_settle_to(std::string_view entry, std::string_view plain, Op op) {
  const auto open = read(entry, op);
  const auto other = open && is_automatic(*open) ? read(plain, op) : std::nullopt;
  if (!other || other->family != open->family) return false;
  for (size_t index = 0; index < open->values.size(); ++index) {
    if (!is_automatic_field(*open, index) && open->values[index] != other->values[index]) return false;
  }
  return true;
}

}  // namespace tiletune
