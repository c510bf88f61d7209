#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "kernels/runtime/compiler.hpp"

namespace tiletune::hip {

// Each takes a target such as "gfx942:xnack-", and throws CompileError if its compiler is missing or does
// not know the target.
std::unique_ptr<Compiler> make_hiprtc_compiler(const std::string& target);
std::unique_ptr<Compiler> make_clang_compiler(const std::string& target);

// A number in the image's metadata, such as ".vgpr_count". 0 for an absent key.
int figure_of(std::string_view image, std::string_view key);

// Reads the registers, shared memory and spills from the image's metadata: those of the kernel with this
// symbol, or else of the first.
CodeObject code_object_of(std::string image, std::string symbol = "");

}  // namespace tiletune::hip
