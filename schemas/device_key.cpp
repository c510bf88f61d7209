#include "schemas/device_key.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tiletune {

std::string canonical_arch(std::string_view target_name) {
  std::string name = lower_case(trimmed(target_name));
  if (const size_t start = name.find("gfx"); start != std::string::npos) {
    const size_t end = name.find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz", start);
    return name.substr(start, end - start);
  }
  if (name.starts_with("sm")) {
    const size_t start = name.starts_with("sm_") ? 3 : 2;
    const size_t end = std::min(name.find_first_not_of("0123456789", start), name.size());
    if (end > start && name.size() - end <= 1) return "sm_" + name.substr(start, end - start);
  }
  return name;
}

}  // namespace tiletune
