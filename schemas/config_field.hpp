#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tiletune {

struct ConfigField {
  std::string name;
  std::variant<int64_t, std::string, double, bool> value;  // Only a user's config has decimals and booleans.
  std::string spelling;                                    // Of a decimal or a boolean.

  // The value as the config has it.
  std::string text() const;
  // A whole number or a decimal. Words and booleans are categories, and have none.
  std::optional<double> number() const;

  bool operator==(const ConfigField&) const = default;
};

// Every value of a user's config, in order. `name=value` names itself. Other fields take the runner's names
// if there is one for each value, or for each whole number, and otherwise have none.
std::vector<ConfigField> user_config_fields(std::string_view text,
                                            std::span<const std::string> runner_fields = {});

// The field's name, or else one made from its position: "field1" for index 0.
std::string name_or_position(const ConfigField& field, size_t index);

}  // namespace tiletune
