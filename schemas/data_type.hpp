#pragma once

#include <optional>
#include <string_view>

namespace tiletune {

// `fp8` and `bf8` stand for a device's own E4M3 and E5M2 encodings. Kernels never see them: see `on_arch`.
// `other` is the input type of a named problem that has none of these. Only `find_stored_type` reads it.
enum class DataType { f32, f16, bf16, i8, i32, e4m3, e5m2, e4m3fnuz, e5m2fnuz, fp8, bf8, f4, e8m0, other };

std::string_view to_string(DataType type);
std::optional<DataType> find_data_type(std::string_view text);
// Throws InputError where that finds none.
DataType parse_data_type(std::string_view text);
std::optional<DataType> find_stored_type(std::string_view text);

// Bytes per element, rounded up.
constexpr int size_of(DataType type) {
  if (type == DataType::f32 || type == DataType::i32) return 4;
  return type == DataType::f16 || type == DataType::bf16 ? 2 : 1;
}

constexpr bool is_fp8(DataType type) { return type >= DataType::e4m3 && type <= DataType::bf8; }
constexpr bool is_integer(DataType type) { return type == DataType::i8 || type == DataType::i32; }
constexpr bool is_input_type(DataType type) { return type != DataType::i32 && type != DataType::e8m0; }
constexpr bool is_plain_float(DataType type) {
  return type == DataType::f32 || type == DataType::f16 || type == DataType::bf16;
}

}  // namespace tiletune
