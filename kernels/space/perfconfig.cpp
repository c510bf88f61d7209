#include "kernels/space/perfconfig.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "kernels/space/builtin_config.hpp"
#include "schemas/rocmlir_perfconfig.hpp"

namespace tiletune {
namespace {

void check_is_one_line(std::string_view text) {
  constexpr size_t kLongestPerfconfig = 4096;
  if (text.empty()) throw InputError("the perfconfig is empty");
  if (text.size() > kLongestPerfconfig) {
    throw InputError(fmt::format("perfconfig {} is longer than {} bytes", excerpt(text), kLongestPerfconfig));
  }
  if (std::ranges::any_of(text, [](char c) { return static_cast<unsigned char>(c) < ' '; })) {
    throw InputError(fmt::format("perfconfig {} holds a control character", excerpt(text)));
  }
}

Perfconfig builtin_perfconfig(std::string_view text, Op op) {
  const BuiltinConfig config = parse_builtin_config(text, op);
  const int version = perfconfig_version(text);
  return {.text = canonical_text(config),
          .written_version = version,
          .family = config.family != nullptr ? config.family->name : "",
          .values = values_in_version(config, version),
          .fields = &fields_in_version(config, version)};
}

std::vector<ConfigField> users_fields(std::string_view text, const Op& op,
                                      std::span<const std::string> names) {
  std::vector<ConfigField> fields = user_config_fields(text, names);
  const auto is_listed = [&](const ConfigField& field) { return std::ranges::count(names, field.name) > 0; };
  // A runner may rename all of a config's fields. For a named operation the names may be another kernel's.
  if (!is_named(op) && names.size() == fields.size() && std::ranges::none_of(fields, is_listed)) {
    for (size_t index = 0; index < fields.size(); ++index) fields[index].name = names[index];
  }
  // Programs that ask about the other operations count on whole numbers and strings alone.
  for (ConfigField& field : fields) {
    if (!is_named(op) && !field.spelling.empty()) field.value = std::exchange(field.spelling, {});
  }
  const bool has_names = std::ranges::any_of(fields, is_listed);
  // Where a runner names only the numbers, the rest is left out.
  const size_t unnamed = std::erase_if(fields, [](const ConfigField& field) { return field.name.empty(); });
  return unnamed == 0 || has_names ? fields : std::vector<ConfigField>();
}

}  // namespace

std::vector<ConfigField> config_fields(std::string_view text, const ConfigContext& context,
                                       std::span<const std::string> runner_fields) {
  if (!has_version_tables(context.kernels)) return users_fields(text, context.op, runner_fields);
  std::vector<ConfigField> fields;
  try {
    if (context.kernels == kBuiltinKernels) {
      const BuiltinConfig config = parse_builtin_config(text, context.op);
      for (size_t index = 0; !config.flaw && index < config.values.size(); ++index)
        fields.push_back({std::string(config.family->fields[index].name), int64_t{config.values[index]}});
    } else {
      const Perfconfig config = parse_perfconfig(text, context);
      for (size_t index = 0; index < std::min(config.values.size(), config.fields->size()); ++index)
        fields.push_back({std::string((*config.fields)[index].name), config.values[index]});
      for (const LaterField& field : config.later_fields) {
        fields.push_back({field.name, field.value});
        if (const auto number = to_integer(field.value)) fields.back().value = *number;
      }
    }
  } catch (const InputError&) {
    return {};  // A later version, which is served as it was stored.
  }
  return fields;
}

Perfconfig parse_perfconfig(std::string_view text, const ConfigContext& context) {
  text = trimmed(text);
  check_is_one_line(text);
  if (context.kernels == kBuiltinKernels) return builtin_perfconfig(text, context.op);
  if (!has_version_tables(context.kernels))
    return {.text = std::string(text),
            .written_version = perfconfig_version(text),
            .values = perfconfig_integers(text)};
  try {
    return parse_rocmlir_perfconfig(text, context);
  } catch (const InputError& error) {
    throw InputError(fmt::format("perfconfig {}: {}", excerpt(text), error.what()));
  }
}

std::optional<Perfconfig> parse_if_readable(std::string_view text, const ConfigContext& context) {
  try {
    return parse_perfconfig(text, context);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::string canonical_perfconfig(std::string_view text, const ConfigContext& context) {
  return parse_perfconfig(text, context).text;
}

bool is_readable(std::string_view text, const ConfigContext& context) {
  return parse_if_readable(text, context).has_value();
}

bool keeps_spelling(std::string_view spelling, std::string_view kernels) {
  return kernels != kBuiltinKernels || perfconfig_version(spelling) <= 1;
}

bool suits_arch(std::string_view text, const ConfigContext& context) {
  const auto config = parse_if_readable(text, context);
  if (!config || context.kernels != kRocmlirKernels || config->family == "nonaccel")
    return config.has_value();
  const Arch& arch = arch_named(context.arch);
  // A chip that the table does not list is taken to be a new one, which has a matrix unit.
  if (!arch.rocmlir.is_matrix_certain) return !arch.figures;
  return arch.rocmlir.matrix != RocmlirMatrix::wmma || !is_fp8(context.type) || arch.fp8 != Fp8Format::none;
}

bool is_from_later_release(std::string_view text, std::string_view kernels, Op op) {
  // v1 is frozen, so most rows need no parsing.
  return kernels == kBuiltinKernels && perfconfig_version(text) > 1 && !is_readable(text, {.op = op});
}

std::optional<std::string> spelling_up_to(int highest, std::string_view text, const ConfigContext& context) {
  if (perfconfig_version(text) <= highest) return std::string(text);
  auto config = has_version_tables(context.kernels) ? parse_if_readable(text, context) : std::nullopt;
  if (!config) return std::nullopt;
  if (context.kernels != kBuiltinKernels) return older_rocmlir_spelling(highest, text, context);
  return perfconfig_version(config->text) <= highest ? std::optional(std::move(config->text)) : std::nullopt;
}

bool adds_with_atomics(std::string_view text, const ConfigContext& context) {
  if (context.kernels != kRocmlirKernels && context.kernels != kRocmlirTritonKernels) return false;
  // A runner may use a version or a field that is newer than this release, and such a config might.
  const auto config = parse_if_readable(text, context);
  return !config || config->has_unknown_fields() || split_factor(*config) > 1;
}

std::vector<int64_t> aligned_values(std::string_view text, std::string_view kernels, Op op) {
  if (kernels != kBuiltinKernels) return perfconfig_integers(text);
  try {
    return aligned(parse_builtin_config(text, op)).values;
  } catch (const InputError&) {
    return perfconfig_integers(text);
  }
}

}  // namespace tiletune
