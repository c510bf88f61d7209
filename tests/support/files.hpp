#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>

#include "base/files.hpp"

namespace tiletune::testing {

// ctest names the checkout. A test program started by hand is run from it.
inline std::filesystem::path source_dir() {
  const char* named = std::getenv("TILETUNE_SOURCE_DIR");
  return named != nullptr ? std::filesystem::path(named) : std::filesystem::current_path();
}

// Outside data that the project may not hold. Tests skip themselves where it is absent.
inline std::filesystem::path shared_data(const std::string& relative) {
  return source_dir() / ".." / "shared" / "data" / relative;
}

// Where the build put tiletune, its libraries and the tests' helpers.
inline std::filesystem::path build_dir() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

inline std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

class TemporaryDirectory : public TemporaryFolder {
 public:
  TemporaryDirectory() : TemporaryFolder(std::filesystem::temp_directory_path() / "tiletune-test") {}

  std::filesystem::path write(const std::string& name, const std::string& content) const {
    std::ofstream(path() / name, std::ios::binary) << content;
    return path() / name;
  }
};

}  // namespace tiletune::testing
