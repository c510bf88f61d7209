#include "kernels/user/element_type.hpp"

#include <algorithm>
#include <cmath>

namespace tiletune::user {

std::span<const ElementType> element_types() {
  using enum elements::Kind;
  using verify::Element;
  static constexpr ElementType kTypes[] = {{"f64", {f64, 8}},
                                           {"f32", {narrow_float, 4, Element::f32}, "float"},
                                           {"f16", {narrow_float, 2, Element::f16}, "__half"},
                                           {"bf16", {narrow_float, 2, Element::bf16}, "hip_bfloat16"},
                                           {"e4m3", {narrow_float, 1, Element::e4m3}},
                                           {"e5m2", {narrow_float, 1, Element::e5m2}},
                                           {"e4m3fnuz", {narrow_float, 1, Element::e4m3fnuz}},
                                           {"e5m2fnuz", {narrow_float, 1, Element::e5m2fnuz}},
                                           {"i8", {signed_integer, 1}, "int8_t"},
                                           {"i16", {signed_integer, 2}},
                                           {"i32", {signed_integer, 4}, "int32_t"},
                                           {"i64", {signed_integer, 8}},
                                           {"u8", {unsigned_integer, 1}},
                                           {"u16", {unsigned_integer, 2}},
                                           {"u32", {unsigned_integer, 4}},
                                           {"u64", {unsigned_integer, 8}},
                                           {"bool", {unsigned_integer, 1}}};
  return kTypes;
}

const ElementType* find_element_type(std::string_view name) {
  const auto found = std::ranges::find(element_types(), name, &ElementType::name);
  return found == element_types().end() ? nullptr : &*found;
}

bool ElementType::holds(double value) const {
  if (is_float()) return std::isfinite(value) && std::isfinite(elements::decode(format, encode(value)));
  const double count = name == "bool" ? 2 : std::ldexp(1, 8 * format.bytes);
  const double least = format.kind == elements::Kind::signed_integer ? -count / 2 : 0;
  return value == std::floor(value) && value >= least && value < least + count;
}

elements::Code ElementType::encode(double value) const {
  return is_float() ? elements::encode_float(format, value)
                    : elements::encode_integer(format, static_cast<elements::Index>(value));
}

}  // namespace tiletune::user
