#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schemas/perfconfig.hpp"

// The perfconfigs of the kernel sets `rocmlir` and `rocmlir-triton`.
namespace tiletune {

// Reads any known version, and upgrades it to the newest. Throws InputError with the cause.
Perfconfig parse_rocmlir_perfconfig(std::string_view text, const ConfigContext& context);

// The newest version up to `highest` that says the same, if there is one. Throws as the above.
std::optional<std::string> older_rocmlir_spelling(int highest, std::string_view text,
                                                  const ConfigContext& context);

// `rocmlir` or `rocmlir-triton`, by the string's syntax.
std::string_view rocmlir_kernels_of(std::string_view text);

}  // namespace tiletune
