#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "kernels/runtime/kernel_source.hpp"

namespace tiletune {

class CompileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct CodeObject {
  std::string image;  // An ELF file: a cubin or an AMD code object.
  int registers = 0;
  int static_shared_bytes = 0;
  int spilled_bytes = 0;
  bool serialized = false;  // The compiler could not keep asynchronous matrix instructions in flight.
  std::string symbol;       // The mangled name of a `user_kernel`.
};

// Turns device source into code for one arch. It needs no GPU, and may be called from many threads.
class Compiler {
 public:
  virtual ~Compiler() = default;

  // Such as "nvrtc-13.0". It is part of a measurement's build.
  virtual std::string version() const = 0;
  // The target and flags. With the version and the source, they determine the code.
  virtual std::string options() const = 0;
  virtual CodeObject compile(const KernelSource& source) const = 0;
  // Whether it has HIP's or CUDA's device library, which a user's source needs and ours do not.
  virtual bool has_device_library() const { return true; }
};

// For a full target name, such as "sm_90" or "gfx942:sramecc+:xnack-". Throws CompileError if no
// installed compiler knows it.
std::unique_ptr<Compiler> make_compiler(const std::string& target_name);

// Compiles through the disk cache. Threads that ask for one source at once compile it once.
CodeObject compile_cached(const Compiler& compiler, const KernelSource& source);

}  // namespace tiletune
