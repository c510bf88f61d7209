#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/space/builtin_config.hpp"

// An automatic config has 0 in fields such as the split of K, whose best values follow from the problem. It
// is settled for each problem into a plain config, which is what runs and what times are stored under. So the
// rules for settling may change without making any time stale. docs/perfconfigs.md lists the fields.
namespace tiletune {

// The config must have no flaw.
bool is_automatic_field(const BuiltinConfig& config, size_t index);

bool is_automatic(const BuiltinConfig& config);
// False for a malformed one.
bool is_automatic(std::string_view perfconfig, Op op);

// A plain config stays as it is, as does one whose family does not run on the target. The result need not
// apply. The problem must not be declined, and must have its 8-bit float types resolved.
BuiltinConfig settled(const Target& target, const Problem& problem, BuiltinConfig config);

// The same for any problem and any text.
std::string settled_perfconfig(const Target& target, const Problem& problem, std::string_view perfconfig);

// The config with an automatic split, and then with its other such fields automatic too.
std::vector<std::string> automatic_forms(std::string_view perfconfig, Op op);

// Whether `entry` is automatic, and has the plain config's values in its other fields.
bool may_settle_to(std::string_view entry, std::string_view plain, Op op);

bool may_settle_to_any(std::string_view entry, const auto& plain_configs, Op op) {
  return std::ranges::any_of(plain_configs,
                             [&](std::string_view plain) { return may_settle_to(entry, plain, op); });
}

}  // namespace tiletune
