#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace tiletune {

// There is none if the file cannot be opened.
std::optional<std::string> read_if_there(const std::filesystem::path& path);

// A process that is killed in replace_file leaves a file behind, named PATH.SUFFIX and then this.
inline constexpr std::string_view kPartialExtension = ".partial";

// Readers see the old file or the whole new one, even while several threads and processes replace it. A
// symbolic link is followed. Throws std::system_error.
void replace_file(const std::filesystem::path& path, std::string_view content);

// Likewise, with `write` creating the new file at the path that it is given. If it throws, the old file
// stays.
void replace_file_with(const std::filesystem::path& path,
                       const std::function<void(const std::filesystem::path&)>& write);

// A new folder that only this user can enter. It is removed with all that it holds.
class TemporaryFolder {
 public:
  // Its path is `prefix` and a random suffix. Throws std::system_error.
  explicit TemporaryFolder(const std::filesystem::path& prefix);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace tiletune
