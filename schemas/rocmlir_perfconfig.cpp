#include "schemas/rocmlir_perfconfig.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "schemas/rocmlir_versions.hpp"

namespace tiletune {
namespace {

std::vector<int64_t> absent_values(const VersionTable& table) {
  std::vector<int64_t> values(table.fields.size());
  std::ranges::transform(table.fields, values.begin(), &PerfconfigField::if_absent);
  return values;
}

int64_t field_value(std::string_view field, std::string_view text) {
  const auto value = to_integer(text);
  if (!value) throw InputError(fmt::format("{} is {}, which is not an integer", field, excerpt(text)));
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
    values[slot] = field_value(field->name, equals == std::string_view::npos ? "" : item.substr(equals + 1));
  }
  return values;
}

std::vector<int64_t> upgraded_values(const VersionTable& table, const PerfconfigSyntax& syntax) {
  if (syntax.version == kNamedVersion) return named_values(table, syntax.body);
  std::vector<int64_t> values = absent_values(table);
  const auto& slots = table.versions[syntax.version - 1];
  const auto items = split(syntax.body, ',');
  for (size_t position = 0; position < slots.size(); ++position) {
    const bool dropped = slots[position] == VersionTable::kDropped;
    const int64_t value =
        field_value(dropped ? "a field" : table.fields[slots[position]].name, items[position]);
    if (!dropped) values[slots[position]] = value;
  }
  if (table.upgrade != nullptr) table.upgrade(syntax.version, values);
  return values;
}

const VersionTable& table_for(const PerfconfigSyntax& syntax, const ConfigContext& context) {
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
  const PerfconfigSyntax syntax(text);
  if (syntax.body.find(':') != std::string_view::npos) throw InputError("its prefix or version is unknown");
  const VersionTable& table = table_for(syntax, context);
  return {&table, upgraded_values(table, syntax)};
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

}  // namespace

Perfconfig parse_rocmlir_perfconfig(std::string_view text, const ConfigContext& context) {
  auto [table, values] = read_values(text, context);
  return {.text = newest_spelling(*table, values),
          .written_version = perfconfig_version(text),
          .family = table->family,
          .values = std::move(values),
          .fields = &table->fields};
}

std::optional<std::string> older_rocmlir_spelling(int highest, std::string_view text,
                                                  const ConfigContext& context) {
  const auto [table, values] = read_values(text, context);
  for (int version = std::min(highest, static_cast<int>(table->versions.size())); version >= 1; --version) {
    std::string older = written_in(version, *table, values);
    try {
      if (upgraded_values(*table, PerfconfigSyntax(older)) == values) return older;
    } catch (const InputError&) {
      return std::nullopt;  // Its wave tile has no meaning in the older versions.
    }
  }
  return std::nullopt;
}

std::string_view rocmlir_kernels_of(std::string_view text) {
  const PerfconfigSyntax syntax(text);
  if (syntax.prefix.empty()) return kRocmlirKernels;
  if (syntax.prefix == "gemm:") return kRocmlirTritonKernels;
  // Both number attention's versions from 1, and rocmlirTriton's always have more fields.
  const auto& versions = triton_versions(true).versions;
  const size_t row = std::clamp<size_t>(syntax.version, 1, versions.size()) - 1;
  const bool triton = syntax.version == kNamedVersion || syntax.count() >= versions[row].size();
  return triton ? kRocmlirTritonKernels : kRocmlirKernels;
}

}  // namespace tiletune
