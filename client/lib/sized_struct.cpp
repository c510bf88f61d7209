#include "client/lib/sized_struct.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"

namespace tiletune {

void copy_sized(const void* from, void* to, size_t size, size_t first_size, std::string_view name) {
  constexpr size_t kLargestStruct = 4096;
  if (from == nullptr) throw InputError(fmt::format("{} is null", name));
  size_t given = 0;
  std::memcpy(&given, from, sizeof(given));
  // Every released size is a multiple of the struct's alignment. Any other size could end inside a field.
  const bool may_split_a_field = given < size && given % alignof(size_t) != 0;
  if (given < first_size || given > kLargestStruct || may_split_a_field)
    throw InputError(fmt::format("{} has size {}; start it from its TILETUNE_*_INIT", name, given));
  const size_t shared = std::min(given, size);
  const auto* bytes = static_cast<const char*>(from);
  if (std::any_of(bytes + shared, bytes + given, [](char byte) { return byte != 0; }))
    throw InputError(fmt::format("{} sets fields that libtiletune " TILETUNE_VERSION " does not know", name));
  std::memcpy(to, from, shared);
  std::memset(static_cast<char*>(to) + shared, 0, size - shared);
}

}  // namespace tiletune
