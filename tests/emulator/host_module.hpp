#pragma once

#include <string>
#include <string_view>

#include "kernels/runtime/compiler.hpp"
#include "kernels/runtime/hip/clang.hpp"
#include "tests/emulator/device/machine.h"

namespace emulator {

// Builds unchanged device source into a shared library for the host, as if for the arch. A misaligned access
// traps.
class HostCompiler final : public tiletune::Compiler {
 public:
  explicit HostCompiler(const std::string& arch);

  std::string version() const override { return "emulator"; }
  std::string options() const override;
  tiletune::CodeObject compile(const tiletune::KernelSource& source) const override;

 private:
  std::string preamble_;
};

// Whether a clang that can build device source for the host is installed.
inline bool has_host_compiler() {
  constexpr int kOldest = 17;
  const std::vector<tiletune::Clang> clangs = tiletune::Clang::installed();
  return !clangs.empty() && std::stoi(clangs.front().version()) >= kOldest;
}

// Loads a private copy of such a library, for good.
const Module& load_module(std::string_view image);

// Memory that ends at a page that faults, as near to it as the alignment allows. Null if there is none left.
void* allocate_fenced(size_t bytes, size_t alignment);
void release_fenced(void* memory);

}  // namespace emulator
