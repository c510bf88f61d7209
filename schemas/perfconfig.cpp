#include "schemas/perfconfig.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "schemas/perfconfig_versions.hpp"

namespace tiletune {
namespace {

constexpr size_t kLongestPerfconfig = 4096;

// `[prefix:][vN:]body`
struct Syntax {
  std::string_view prefix;
  int version = 1;
  std::string_view body;

  size_t count() const { return static_cast<size_t>(std::ranges::count(body, ',')) + 1; }
};

Syntax syntax_of(std::string_view text) {
  Syntax syntax{.body = trimmed(text)};
  for (const std::string_view prefix : {"attn:", "gemm:"}) {
    if (!same_letters(syntax.body.substr(0, prefix.size()), prefix)) continue;
    syntax.prefix = prefix;
    syntax.body = trimmed(syntax.body.substr(prefix.size()));
    if (syntax.body.empty() || syntax.body.find('=') != std::string_view::npos)
      syntax.version = kNamedVersion;
    break;
  }
  const size_t colon = syntax.body.find(':');
  if (colon == std::string_view::npos || lower_case(syntax.body[0]) != 'v') return syntax;
  if (const auto number = to_integer(syntax.body.substr(1, colon - 1));
      number && *number >= 0 && *number < kNamedVersion) {
    syntax.version = static_cast<int>(*number);
    syntax.body.remove_prefix(colon + 1);
  }
  return syntax;
}

std::vector<int64_t> absent_values(const VersionTable& table) {
  std::vector<int64_t> values(table.fields.size());
  std::ranges::transform(table.fields, values.begin(), &PerfconfigField::if_absent);
  return values;
}

int64_t field_value(const VersionTable& table, std::string_view field, std::string_view text) {
  const auto value = to_integer(text);
  if (!value) throw InputError(fmt::format("{} is {}, which is not an integer", field, excerpt(text)));
  if (*value < table.least || *value > table.most) {
    throw InputError(fmt::format("{} is {}, outside {} to {}", field, *value, table.least, table.most));
  }
  return *value;
}

std::vector<int64_t> named_values(const VersionTable& table, std::string_view body) {
  std::vector<int64_t> values = absent_values(table);
  if (body.empty()) return values;
  std::vector<bool> seen(values.size());
  for (const auto item : split(body, ',')) {
    const size_t equals = item.find('=');
    const auto name = trimmed(item.substr(0, equals));
    const auto field =
        std::ranges::find_if(table.fields, [&](const auto& each) { return same_letters(each.name, name); });
    if (field == table.fields.end()) throw InputError(fmt::format("{} is not a field", excerpt(name)));
    const auto slot = static_cast<size_t>(field - table.fields.begin());
    if (seen[slot]) throw InputError(fmt::format("{} is given twice", field->name));
    seen[slot] = true;
    values[slot] =
        field_value(table, field->name, equals == std::string_view::npos ? "" : item.substr(equals + 1));
  }
  return values;
}

std::vector<int64_t> upgraded_values(const VersionTable& table, const Syntax& syntax) {
  if (syntax.version == kNamedVersion) return named_values(table, syntax.body);
  std::vector<int64_t> values = absent_values(table);
  const auto& slots = table.versions[syntax.version - 1];
  const auto items = split(syntax.body, ',');
  for (size_t position = 0; position < slots.size(); ++position) {
    const bool dropped = slots[position] == VersionTable::kDropped;
    const int64_t value =
        field_value(table, dropped ? "a field" : table.fields[slots[position]].name, items[position]);
    if (!dropped) values[slots[position]] = value;
  }
  if (table.upgrade != nullptr) table.upgrade(syntax.version, values);
  return values;
}

const VersionTable& table_for(const Syntax& syntax, const ConfigContext& context) {
  const auto tables = version_tables(context);
  const VersionTable& likeliest = *tables.front();
  const auto subject = [&] {
    const std::string name = fmt::format("{} {}", context.kernels, to_string(context.op));
    return context.kernels == kRocmlirKernels ? fmt::format("{} ({})", name, likeliest.family) : name;
  };
  if (syntax.prefix != likeliest.prefix) {
    throw InputError(fmt::format("{} perfconfigs start with '{}vN:'", subject(), likeliest.prefix));
  }
  if (syntax.version == kNamedVersion) {
    if (likeliest.has_named_form) return likeliest;
    throw InputError(fmt::format("{} perfconfigs are lists of integers", subject()));
  }
  const auto version = static_cast<size_t>(syntax.version);
  if (version < 1 || version > likeliest.versions.size()) {
    throw InputError(fmt::format("version v{} is unknown; the newest for {} is v{}", version, subject(),
                                 likeliest.versions.size()));
  }
  for (const VersionTable* table : tables) {
    if (version <= table->versions.size() && table->versions[version - 1].size() == syntax.count())
      return *table;
  }
  throw InputError(fmt::format("v{} of {} has {} fields, not {}", version, subject(),
                               likeliest.versions[version - 1].size(), syntax.count()));
}

std::pair<const VersionTable*, std::vector<int64_t>> read_values(std::string_view text,
                                                                 const ConfigContext& context) {
  try {
    const Syntax syntax = syntax_of(text);
    if (syntax.body.find(':') != std::string_view::npos) throw InputError("its prefix or version is unknown");
    const VersionTable& table = table_for(syntax, context);
    return {&table, upgraded_values(table, syntax)};
  } catch (const InputError& error) {
    throw InputError(fmt::format("perfconfig {}: {}", excerpt(text), error.what()));
  }
}

// The values written in a version, which loses what that version cannot hold.
std::string written_in(int version, const VersionTable& table, const std::vector<int64_t>& values) {
  std::vector<int64_t> items;
  for (const int slot : table.versions[version - 1]) {
    // rocMLIR writes its dead flag as 1, and rocmlirTriton an unset hint as -1.
    items.push_back(slot != VersionTable::kDropped ? values[slot] : (table.has_named_form ? -1 : 1));
  }
  return fmt::format("{}v{}:{}", table.prefix, version, fmt::join(items, ","));
}

std::string newest_spelling(const VersionTable& table, const std::vector<int64_t>& values) {
  // Only the named form has the last field. Fewer compilers read that form, so it is not used needlessly.
  if (!table.has_named_form || values.back() == table.fields.back().if_absent) {
    return written_in(static_cast<int>(table.versions.size()), table, values);
  }
  std::string text(table.prefix);
  for (size_t slot = 0; slot < values.size(); ++slot) {
    text += fmt::format("{}{}={}", slot == 0 ? "" : ",", table.fields[slot].name, values[slot]);
  }
  return text;
}

void check_is_one_line(std::string_view text) {
  if (text.empty()) throw InputError("the perfconfig is empty");
  if (text.size() > kLongestPerfconfig) {
    throw InputError(fmt::format("perfconfig {} is longer than {} bytes", excerpt(text), kLongestPerfconfig));
  }
  if (std::ranges::any_of(text, [](char c) { return static_cast<unsigned char>(c) < ' '; })) {
    throw InputError(fmt::format("perfconfig {} holds a control character", excerpt(text)));
  }
}

}  // namespace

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

Perfconfig parse_perfconfig(std::string_view text, const ConfigContext& context) {
  text = trimmed(text);
  check_is_one_line(text);
  Perfconfig config{.written_version = perfconfig_version(text)};
  if (!has_version_tables(context.kernels)) {
    config.text = text;
    config.values = perfconfig_integers(text);
    return config;
  }
  auto [table, values] = read_values(text, context);
  config.text = newest_spelling(*table, values);
  config.family = table->family;
  config.values = std::move(values);
  config.fields = &table->fields;
  constexpr std::array<std::string_view, 3> kBuiltinFamilies{"cpu", "portable", "hopper"};
  if (context.kernels == kBuiltinKernels && config.values[0] < std::ssize(kBuiltinFamilies)) {
    config.family = kBuiltinFamilies[config.values[0]];
  }
  return config;
}

std::vector<int64_t> builtin_values(std::string_view text, Op op) {
  return read_values(text, {.op = op}).second;
}

std::string canonical_perfconfig(std::string_view text, const ConfigContext& context) {
  return parse_perfconfig(text, context).text;
}

bool is_readable(std::string_view text, const ConfigContext& context) {
  try {
    parse_perfconfig(text, context);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

std::string kernel_set_named(std::string_view name) {
  const std::string folded = lower_case(name);
  return has_version_tables(folded) ? folded : std::string(name);
}

std::vector<int64_t> perfconfig_integers(std::string_view text) {
  std::vector<int64_t> values;
  for (const auto item : split(syntax_of(text).body, ',')) {
    const size_t label_end = item.find_last_of("=:");
    const auto value = to_integer(label_end == std::string_view::npos ? item : item.substr(label_end + 1));
    if (value) values.push_back(*value);
  }
  return values;
}

int perfconfig_version(std::string_view text) { return syntax_of(text).version; }

std::optional<std::string> spelling_up_to(int highest, std::string_view text, const ConfigContext& context) {
  if (perfconfig_version(text) <= highest) return std::string(text);
  if (!has_version_tables(context.kernels)) return std::nullopt;
  const auto [table, values] = read_values(text, context);
  for (int version = std::min(highest, static_cast<int>(table->versions.size())); version >= 1; --version) {
    std::string older = written_in(version, *table, values);
    try {
      if (upgraded_values(*table, syntax_of(older)) == values) return older;
    } catch (const InputError&) {
      return std::nullopt;  // Its wave tile has no meaning in the older versions.
    }
  }
  return std::nullopt;
}

std::string_view rocmlir_kernels_of(std::string_view text) {
  const Syntax syntax = syntax_of(text);
  if (syntax.prefix.empty()) return kRocmlirKernels;
  if (syntax.prefix == "gemm:") return kRocmlirTritonKernels;
  // Both number attention's versions from 1, and rocmlirTriton's always have more fields.
  const auto& versions =
      version_tables({std::string(kRocmlirTritonKernels), "", Op::attention}).front()->versions;
  const size_t row = std::clamp<size_t>(syntax.version, 1, versions.size()) - 1;
  const bool triton = syntax.version == kNamedVersion || syntax.count() >= versions[row].size();
  return triton ? kRocmlirTritonKernels : kRocmlirKernels;
}

int64_t split_factor(const Perfconfig& config, std::span<const std::string> runner_fields) {
  for (const std::string_view field : {"splitK", "splitKFactor", "split_k", "split_kv"}) {
    if (const auto value = config.value_of(field)) return std::max<int64_t>(*value, 1);
    if (config.fields != nullptr) continue;
    for (size_t index = 0; index < std::min(runner_fields.size(), config.values.size()); ++index) {
      if (same_letters(runner_fields[index], field)) return std::max<int64_t>(config.values[index], 1);
    }
  }
  return 1;
}

bool adds_with_atomics(std::string_view text, const ConfigContext& context) {
  if (context.kernels != kRocmlirKernels && context.kernels != kRocmlirTritonKernels) return false;
  return split_factor(parse_perfconfig(text, context)) > 1;
}

}  // namespace tiletune
