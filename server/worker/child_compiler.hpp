#pragma once

#include <atomic>
#include <stdexcept>
#include <string>

#include "base/process.hpp"
#include "kernels/runtime/compiler.hpp"

namespace tiletune {

// Never a config's fault: the compiler could not start, was killed from outside, or has been upgraded.
class CompilerUnavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Compiles each source in a process of its own, which ends with this one. hiprtc holds one lock through a
// compilation, so threads would take turns. A compiler that crashes or hangs is then just a CompileError.
class ChildCompiler final : public Compiler {
 public:
  // `own` is this process's compiler for the target. The children must find the same one.
  ChildCompiler(const Compiler& own, std::string target_name, std::string program = kOwnProgram)
      : own_(own), target_name_(std::move(target_name)), program_(std::move(program)) {}

  // Limits each compilation that starts from now on. Time spent waiting for a core does not count.
  void set_timeout(double seconds) { timeout_seconds_ = seconds; }

  std::string version() const override { return own_.version(); }
  std::string options() const override { return own_.options(); }
  bool has_device_library() const override { return own_.has_device_library(); }
  CodeObject compile(const KernelSource& source) const override;

 private:
  const Compiler& own_;
  std::string target_name_;
  std::string program_;
  std::atomic<double> timeout_seconds_ = 600;
};

// The child's side: answers the request on standard input, and ends the process.
[[noreturn]] void run_child_compiler();

}  // namespace tiletune
