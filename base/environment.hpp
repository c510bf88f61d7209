#pragma once

#include <cstdlib>
#include <string_view>

namespace tiletune {

// The variable's value, or `otherwise` if it is unset or empty. It is valid until the variable changes.
inline std::string_view environment_variable(const char* name, std::string_view otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

// For the few variables where empty does not mean unset.
inline bool is_in_environment(const char* name) { return std::getenv(name) != nullptr; }

}  // namespace tiletune
