#pragma once

#include <cstddef>
#include <string_view>

namespace tiletune {

// For read_sized. It fills all `size` bytes of `to`.
void copy_sized(const void* from, void* to, size_t size, size_t first_size, std::string_view name);

// Copies a struct whose first field is its size, from a caller built against any release's header. Fields
// that an older caller lacks become zero. Fields that only a newer caller has must be zero. Nothing past the
// caller's size is read. `first_size` is the struct's size in its first release. Throws InputError.
template <class Struct>
Struct read_sized(const Struct* given, size_t first_size, std::string_view name) {
  if (given != nullptr && given->size == sizeof(Struct)) return *given;
  Struct copy;
  copy_sized(given, &copy, sizeof(copy), first_size, name);
  return copy;
}

}  // namespace tiletune
