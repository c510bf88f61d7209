#pragma once

#include <filesystem>

#include "db/formats/io/input.hpp"

namespace tiletune {

// A name in a private temporary folder, which is removed with all that it holds.
class ScratchFile {
 public:
  ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  std::filesystem::path path() const { return folder_ / "copy"; }

  // Writes the input's bytes there, gunzipped.
  void fill_from(const Input& input) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace tiletune
