#pragma once

#include <filesystem>
#include <string>

namespace tiletune::user {

// A file's text, without a byte order mark and with Unix line endings. Throws InputError.
std::string read_text_file(const std::filesystem::path& path);

// A source with its local includes pasted in, so that this one text decides the build and the cached code.
// The includes of headers that prelude.h stands in for are removed.
struct SourceFile {
  std::string text;
  bool includes_f16 = false;
  bool includes_bf16 = false;
  bool includes_cmath = false;
};

// Throws InputError. An include that is not beside its file is left to the compiler.
SourceFile read_source_file(const std::filesystem::path& path);

}  // namespace tiletune::user
