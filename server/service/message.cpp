#include "server/service/message.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tiletune {

void check_parameter_name(std::string_view name, const ParameterNames& known) {
  if (std::ranges::find(known, name) != known.end()) return;
  if (known.empty()) throw InputError(excerpt(name) + ": this route takes no parameter in its URL");
  throw InputError(fmt::format("{}: this route takes only {}", excerpt(name), fmt::join(known, ", ")));
}

std::optional<std::string> Params::text(std::string_view name) const {
  const auto found = find(name);
  return found == end() || found->second.empty() ? std::nullopt : std::optional(found->second);
}

const std::string& Params::required(std::string_view name) const {
  const auto found = find(name);
  if (found == end() || trimmed(found->second).empty())
    throw InputError(fmt::format("{}: it is missing", name));
  return found->second;
}

std::optional<int64_t> Params::integer(std::string_view name, int64_t least, int64_t most) const {
  const auto given = text(name);
  if (!given) return std::nullopt;
  const auto value = to_integer(*given);
  if (value && *value >= least && *value <= most) return value;
  throw InputError(
      fmt::format("{}: {} is not a whole number from {} to {}", name, excerpt(*given), least, most));
}

std::optional<double> Params::real(std::string_view name, double least, double most) const {
  const auto given = text(name);
  if (!given) return std::nullopt;
  const auto value = to_real(trimmed(*given));
  if (value && *value >= least && *value <= most) return value;
  throw InputError(fmt::format("{}: {} is not a number from {} to {}", name, excerpt(*given), least, most));
}

bool Params::flag(std::string_view name, bool otherwise) const {
  const auto found = find(name);
  if (found == end()) return otherwise;
  if (found->second.empty()) return true;
  if (const auto value = to_boolean(found->second)) return *value;
  throw InputError(fmt::format("{}: {} is neither true nor false", name, excerpt(found->second)));
}

}  // namespace tiletune
