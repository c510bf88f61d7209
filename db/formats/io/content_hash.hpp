#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tiletune {

// A hash of a sequence of texts, the same on every machine. It detects changes, and is not proof against
// forgery.
class ContentHash {
 public:
  ContentHash& add(std::string_view text);
  std::string hex() const;

 private:
  uint64_t state_ = 0;
};

}  // namespace tiletune
