#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "kernels/runtime/compiler.hpp"

namespace tiletune {

// The line "REGISTERS SHARED SPILLED SERIALIZED [SYMBOL]", and then the image.
std::string to_bytes(const CodeObject& code);
CodeObject code_from_bytes(std::string_view bytes);

// TILETUNE_CACHE, or else tiletune/kernels under XDG_CACHE_HOME; empty if there is no home either. Any
// file in it may be deleted at any time.
std::filesystem::path compile_cache_directory();

// A hash of the source, the options and the compiler's version.
std::string cache_key(const Compiler& compiler, const KernelSource& source);

bool is_in_compile_cache(const Compiler& compiler, const KernelSource& source);

// Deletes the least recently used entries until the rest fit. Returns the bytes freed.
uintmax_t trim_compile_cache(uintmax_t most_bytes);

}  // namespace tiletune
