#include "base/files.hpp"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

#include "tests/support/files.hpp"

namespace tiletune {
namespace {

namespace fs = std::filesystem;

ptrdiff_t files_in(const TemporaryFolder& folder) {
  return std::distance(fs::directory_iterator(folder.path()), {});
}

TEST(ReplaceFile, ShowsOnlyWholeFilesWhileThreadsWrite) {
  const testing::TemporaryDirectory folder;
  constexpr size_t kBytes = 1 << 16;
  {
    std::vector<std::jthread> threads;
    for (const char letter : {'a', 'b', 'c', 'd'}) {
      threads.emplace_back([&, letter] {
        for (int round = 0; round < 20; ++round) {
          replace_file(folder / "file", std::string(kBytes, letter));
          const std::string seen = testing::read_file(folder / "file");
          EXPECT_TRUE(seen == std::string(kBytes, seen[0]));
        }
      });
    }
  }
  EXPECT_EQ(files_in(folder), 1);
}

TEST(ReplaceFile, KeepsTheOldFileAndLeavesNothingIfWritingFails) {
  const testing::TemporaryDirectory folder;
  const fs::path path = folder.write("file", "old");
  const auto write_half = [](const fs::path& partial) {
    std::ofstream(partial) << "ne";
    throw std::length_error("full");
  };
  EXPECT_THROW(replace_file_with(path, write_half), std::length_error);
  EXPECT_EQ(read_if_there(path), "old");
  EXPECT_THROW(replace_file(folder / "absent/file", "new"), std::system_error);
  EXPECT_EQ(files_in(folder), 1);
}

TEST(ReplaceFile, WritesThroughALink) {
  const testing::TemporaryDirectory folder;
  fs::create_symlink(folder.write("file", "old"), folder / "link");
  replace_file(folder / "link", "new");
  EXPECT_EQ(read_if_there(folder / "file"), "new");
}

TEST(TemporaryFolder, IsPrivateAndIsRemovedWithItsFiles) {
  const testing::TemporaryDirectory parent;
  {
    const TemporaryFolder folder(parent / "work");
    EXPECT_EQ(fs::status(folder.path()).permissions(), fs::perms::owner_all);
    replace_file(folder / "file", "text");
  }
  EXPECT_EQ(files_in(parent), 0);
  EXPECT_THROW(TemporaryFolder(parent / "absent/work"), std::system_error);
}

}  // namespace
}  // namespace tiletune
