#include "schemas/attribute.hpp"

#include <cstdint>

namespace tiletune {

// FNV-1a. Stored rankers hold these values, and std::hash may differ between builds.
double label_of(std::string_view text) {
  uint32_t hash = 0x811c9dc5;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x01000193;
  return text.empty() ? 0 : 1.0 + hash;
}

}  // namespace tiletune
