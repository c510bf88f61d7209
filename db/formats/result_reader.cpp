#include "db/formats/result_reader.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "db/formats/io/cells.hpp"
#include "kernels/space/perfconfig.hpp"
#include "schemas/rocmlir_perfconfig.hpp"
#include "schemas/workload.hpp"

namespace tiletune {
namespace {

// "name=value" in lower case gets the letter case that the config has for it.
std::string in_own_case(std::string_view item, const Perfconfig& parsed) {
  const std::string_view name = item.substr(0, item.find('='));
  for (const LaterField& field : parsed.later_fields) {
    if (same_letters(field.name, name)) return field.name + '=' + field.value;
  }
  for (const PerfconfigField& field : *parsed.fields) {
    if (same_letters(field.name, name)) return std::string(field.name).append(item.substr(name.size()));
  }
  return std::string(item);
}

// Undoes changes that an editor may have made to spacing and letter case.
std::string tidied(std::string_view perfconfig, const Perfconfig& parsed) {
  std::string text = lower_case(perfconfig);
  std::erase_if(text, is_blank);
  if (parsed.written_version != kNamedVersion) return text;
  const PerfconfigSyntax syntax(text);
  std::vector<std::string> items;
  for (const std::string_view item : split(syntax.body, ',')) items.push_back(in_own_case(item, parsed));
  return fmt::format("{}{}", syntax.prefix, fmt::join(items, ","));
}

}  // namespace

void set_perfconfig(ResultRow& row, std::string_view text, std::string_view kernels) {
  row.setup.kernels = kernels.empty() ? rocmlir_kernels_of(text) : kernels;
  Measurement& measurement = row.measurement;
  Perfconfig parsed =
      parse_perfconfig(text, context_of(row.setup.kernels, row.setup.device.arch, measurement.problem));
  measurement.perfconfig_spelling = parsed.fields != nullptr ? tidied(text, parsed) : "";
  if (measurement.perfconfig_spelling == parsed.text) measurement.perfconfig_spelling.clear();
  measurement.perfconfig = std::move(parsed.text);
}

void set_target(ResultRow& row, std::string_view target_name) {
  row.target_name = lower_case(trimmed(target_name));
  const auto is_allowed = [](char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') ||
           std::string_view("_:+-.").find(c) != std::string_view::npos;
  };
  if (row.target_name.empty() || !std::ranges::all_of(row.target_name, is_allowed)) {
    throw InputError(fmt::format("{} is not an arch, such as gfx942", excerpt(target_name)));
  }
  row.setup.device.arch = bare_arch(row.target_name);
}

double parse_weight(std::string_view column, std::string_view cell, char delimiter) {
  const double weight = parse_number(column, cell, delimiter).value_or(1);
  if (weight >= 0 && weight <= kLargestWeight) return weight;
  throw InputError(
      fmt::format("{} must be a number from 0 to {:g}, not {}", column, kLargestWeight, excerpt(cell)));
}

}  // namespace tiletune
