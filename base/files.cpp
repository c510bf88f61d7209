#include "base/files.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

namespace tiletune {

namespace fs = std::filesystem;

std::optional<std::string> read_if_there(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) return std::nullopt;
  std::ostringstream content;
  content << file.rdbuf();
  return std::move(content).str();
}

void replace_file(const fs::path& path, std::string_view content) {
  replace_file_with(path, [&](const fs::path& partial) {
    std::ofstream file(partial, std::ios::binary);
    file << content;
    file.close();
    if (!file) throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
  });
}

void replace_file_with(const fs::path& path, const std::function<void(const fs::path&)>& write) {
  static std::atomic<unsigned> count = 0;
  const fs::path target = fs::weakly_canonical(path);
  const fs::path partial = fmt::format("{}.{}-{}{}", target.string(), getpid(), count++, kPartialExtension);
  std::error_code error;
  fs::remove(partial, error);  // A killed process may have had the same ID.
  try {
    write(partial);
    fs::rename(partial, target, error);
    if (error) throw std::system_error(error, "cannot write " + path.string());
  } catch (...) {
    fs::remove(partial, error);
    throw;
  }
}

TemporaryFolder::TemporaryFolder(const fs::path& prefix) {
  std::string pattern = prefix.string() + "-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot create " + pattern);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace tiletune
