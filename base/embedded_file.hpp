#pragma once

#include <string_view>

namespace tiletune {

// A file that the build compiled in (tiletune_embed in cmake/Parts.cmake).
struct EmbeddedFile {
  std::string_view path;
  std::string_view content;
};

}  // namespace tiletune
