#include "db/formats/io/scratch_file.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>

namespace tiletune {

ScratchFile::ScratchFile() {
  std::string pattern = (std::filesystem::temp_directory_path() / "tiletune-import-XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr)
    throw std::runtime_error(fmt::format("cannot create {}: {}", pattern, std::strerror(errno)));
  folder_ = pattern;
}

ScratchFile::~ScratchFile() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void ScratchFile::fill_from(const Input& input) const {
  std::ofstream file(path(), std::ios::binary);
  ByteReader bytes(input);
  for (auto block = bytes.next(); !block.empty() && file; block = bytes.next()) file << block;
  file.close();
  if (!file)
    throw std::runtime_error(fmt::format("cannot write {}: {}", path().string(), std::strerror(errno)));
}

}  // namespace tiletune
