#include "schemas/perfconfig.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "schemas/config_field.hpp"

namespace tiletune {

PerfconfigSyntax::PerfconfigSyntax(std::string_view text) : body(trimmed(text)) {
  for (const std::string_view known : {"attn:", "gemm:"}) {
    if (!same_letters(body.substr(0, known.size()), known)) continue;
    prefix = known;
    body = trimmed(body.substr(known.size()));
    if (body.empty() || body.find('=') != std::string_view::npos) version = kNamedVersion;
    break;
  }
  const size_t colon = body.find(':');
  if (colon == std::string_view::npos || lower_case(body[0]) != 'v') return;
  if (const auto number = to_integer(body.substr(1, colon - 1));
      number && *number >= 0 && *number < kNamedVersion) {
    version = static_cast<int>(*number);
    body.remove_prefix(colon + 1);
  }
}

size_t PerfconfigSyntax::count() const { return static_cast<size_t>(std::ranges::count(body, ',')) + 1; }

ConfigContext context_of(std::string_view kernels, std::string_view arch, const Problem& problem) {
  return {std::string(kernels), std::string(arch), op_of(problem), input_type(problem)};
}

bool has_version_tables(std::string_view kernels) {
  return kernels == kBuiltinKernels || kernels == kRocmlirKernels || kernels == kRocmlirTritonKernels;
}

std::optional<int64_t> Perfconfig::value_of(std::string_view field) const {
  if (fields == nullptr) return std::nullopt;
  const auto found = std::ranges::find(*fields, field, &PerfconfigField::name);
  return found == fields->end() ? std::nullopt : std::optional(values[found - fields->begin()]);
}

bool Perfconfig::has_unknown_fields() const {
  return std::ranges::count(later_fields, nullptr, &LaterField::known) > 0;
}

std::string kernel_set_named(std::string_view name) {
  const std::string folded = lower_case(name);
  return has_version_tables(folded) ? folded : std::string(name);
}

std::vector<int64_t> perfconfig_integers(std::string_view text) {
  std::vector<int64_t> values;
  for (const auto item : split(PerfconfigSyntax(text).body, ',')) {
    const size_t label_end = item.find_last_of("=:");
    const auto value = to_integer(label_end == std::string_view::npos ? item : item.substr(label_end + 1));
    if (value) values.push_back(*value);
  }
  return values;
}

int perfconfig_version(std::string_view text) { return PerfconfigSyntax(text).version; }

int64_t split_factor(const Perfconfig& config, std::span<const std::string> runner_fields) {
  for (size_t index = 0; config.fields != nullptr && index < config.values.size(); ++index) {
    if ((*config.fields)[index].role == FieldRole::split) return std::max<int64_t>(config.values[index], 1);
  }
  const std::vector<ConfigField> own =
      config.fields == nullptr ? user_config_fields(config.text, runner_fields) : std::vector<ConfigField>();
  for (const std::string_view field : {"splitK", "splitKFactor", "split_k", "split_kv"}) {
    if (const auto value = config.value_of(field)) return std::max<int64_t>(*value, 1);
    if (config.fields != nullptr) continue;
    for (const ConfigField& each : own) {
      const auto* whole = std::get_if<int64_t>(&each.value);
      if (whole != nullptr && same_letters(each.name, field)) return std::max<int64_t>(*whole, 1);
    }
    // A runner may name only the first of a config's numbers.
    if (own.size() != config.values.size()) continue;
    for (size_t index = 0; index < std::min(runner_fields.size(), config.values.size()); ++index) {
      if (same_letters(runner_fields[index], field)) return std::max<int64_t>(config.values[index], 1);
    }
  }
  return 1;
}

}  // namespace tiletune
