#pragma once

#include <span>
#include <string_view>

#include "kernels/user/elements.h"

namespace tiletune::user {

// The type of a scalar argument, or of a buffer's elements.
struct ElementType {
  std::string_view name;
  elements::Format format;
  // What `T` is in the source, for the types that `-t` may name. The prelude makes it exist on both vendors.
  std::string_view in_source;

  bool is_float() const { return elements::is_float(format); }
  // Whether an integer type has this whole number, or a float type a finite value near it.
  bool holds(double value) const;
  elements::Code encode(double value) const;
};

std::span<const ElementType> element_types();
// Null for an unknown name.
const ElementType* find_element_type(std::string_view name);

}  // namespace tiletune::user
