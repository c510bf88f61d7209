#include "db/formats/io/content_hash.hpp"

#include <fmt/format.h>
#include <xxhash.h>

namespace tiletune {

ContentHash& ContentHash::add(std::string_view text) {
  state_ = XXH3_64bits_withSeed(text.data(), text.size(), state_);
  return *this;
}

std::string ContentHash::hex() const { return fmt::format("{:016x}", state_); }

}  // namespace tiletune
