#include "schemas/data_type.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tiletune {
namespace {

constexpr std::array<std::string_view, 13> kNames{"f32",  "f16",      "bf16",     "i8",       "i32",
                                                  "e4m3", "e5m2",     "e4m3fnuz", "e5m2fnuz", "fp8",
                                                  "bf8",  "f4E2M1FN", "f8E8M0FNU"};

// Other spellings in rocMLIR's files: its scripts' and MLIR's own.
constexpr auto kAliases = std::to_array<std::pair<std::string_view, DataType>>({
    {"fp32", DataType::f32},
    {"fp16", DataType::f16},
    {"bfp16", DataType::bf16},
    {"int8", DataType::i8},
    {"f4", DataType::f4},
    {"fp4", DataType::f4},
    {"f8E4M3FN", DataType::e4m3},
    {"f8E5M2", DataType::e5m2},
    {"f8E4M3FNUZ", DataType::e4m3fnuz},
    {"f8E5M2FNUZ", DataType::e5m2fnuz},
});

}  // namespace

std::string_view to_string(DataType type) {
  return type == DataType::other ? "other" : kNames.at(static_cast<size_t>(type));
}

std::optional<DataType> find_stored_type(std::string_view text) {
  return text == to_string(DataType::other) ? DataType::other : find_data_type(text);
}

std::optional<DataType> find_data_type(std::string_view text) {
  text = trimmed(text);
  for (size_t index = 0; index < kNames.size(); ++index) {
    if (same_letters(text, kNames[index])) return static_cast<DataType>(index);
  }
  for (const auto& [alias, type] : kAliases) {
    if (same_letters(text, alias)) return type;
  }
  return std::nullopt;
}

DataType parse_data_type(std::string_view text) {
  if (const auto type = find_data_type(text)) return *type;
  throw InputError(
      fmt::format("{} is not a data type; use one of {}", excerpt(trimmed(text)), fmt::join(kNames, ", ")));
}

}  // namespace tiletune
