#include "schemas/config_field.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "schemas/perfconfig.hpp"

namespace tiletune {
namespace {

// A whole number that is too large for 64 bits stays a word, so that no digit is lost.
std::optional<double> to_decimal(std::string_view text) {
  const auto value = to_real(text);
  const bool is_decimal =
      value && std::isfinite(*value) && text.find_first_of(".eE") != std::string_view::npos;
  return is_decimal ? value : std::nullopt;
}

// `name=value`, `label:value` or `value`.
ConfigField read_config_field(std::string_view item) {
  ConfigField field;
  if (const size_t equals = item.rfind('='); equals != std::string_view::npos) {
    field.name = trimmed(item.substr(0, equals));
    item.remove_prefix(equals + 1);
  } else if (item.find("::") == std::string_view::npos) {
    item.remove_prefix(item.rfind(':') + 1);
  }
  item = trimmed(item);
  if (const auto whole = to_integer(item)) {
    field.value = *whole;
  } else if (const auto decimal = to_decimal(item)) {
    field.value = *decimal;
    field.spelling = item;
  } else if (item == "True" || item == "true" || item == "False" || item == "false") {
    field.value = same_letters(item, "true");
    field.spelling = item;
  } else {
    field.value = std::string(item);
  }
  return field;
}

}  // namespace

std::string ConfigField::text() const {
  if (const auto* whole = std::get_if<int64_t>(&value)) return std::to_string(*whole);
  const auto* word = std::get_if<std::string>(&value);
  return word != nullptr ? *word : spelling;
}

std::optional<double> ConfigField::number() const {
  if (const auto* whole = std::get_if<int64_t>(&value)) return static_cast<double>(*whole);
  const auto* decimal = std::get_if<double>(&value);
  return decimal != nullptr ? std::optional(*decimal) : std::nullopt;
}

std::vector<ConfigField> user_config_fields(std::string_view text,
                                            std::span<const std::string> runner_fields) {
  std::vector<ConfigField> fields;
  for (const std::string_view item : split(PerfconfigSyntax(text).body, ','))
    fields.push_back(read_config_field(item));
  if (std::ranges::none_of(fields, [](const ConfigField& field) { return field.name.empty(); }))
    return fields;
  const auto takes_name = [&](const ConfigField& field) {
    return runner_fields.size() == fields.size() || std::holds_alternative<int64_t>(field.value);
  };
  if (std::ranges::count_if(fields, takes_name) != std::ssize(runner_fields)) return fields;
  auto name = runner_fields.begin();
  for (ConfigField& field : fields) {
    if (takes_name(field)) field.name = *name++;
  }
  return fields;
}

std::string name_or_position(const ConfigField& field, size_t index) {
  return field.name.empty() ? "field" + std::to_string(index + 1) : field.name;
}

}  // namespace tiletune
