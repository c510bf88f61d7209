#pragma once

#include <cstddef>
#include <string_view>

namespace tiletune {

// For read_sized. It fills all `size` bytes of `to`.
void copy_sized(const void* from, void* to, size_t size, size_t first_size, std::string_view name);

// Copies a struct that starts with its size, from a caller built against any release's header. Fields that
// the caller's struct lacks are zero, and fields that this one lacks must be. Nothing past the caller's size
// is read. `first_size` is the size of the struct when it was first released. Throws InputError.
template <class Struct>
Struct read_sized(const Struct* given, size_t first_size, std::string_view name) {
  if (given != nullptr && given->size == sizeof(Struct)) return *given;
  Struct copy;
  copy_sized(given, &copy, sizeof(copy), first_size, name);
  return copy;
}

}  // namespace tiletune
