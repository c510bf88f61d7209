#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/verify/verifier.hpp"

namespace tiletune {

// The kernels that a worker tunes on one device. Any function may throw InputError for a problem or a config
// that it cannot take.
class KernelSet {
 public:
  struct Operation {
    Op op;
    std::string revision;  // With the compiler's version, this is the build.
    std::vector<std::string> fields;
  };

  struct Space {
    std::vector<std::string> perfconfigs;
    std::string reason;  // Why there are none.
    std::optional<double> flops;
    std::optional<double> bytes;
  };

  virtual ~KernelSet() = default;

  virtual std::string_view name() const = 0;
  // The first is the usual one. Throws if the kernels cannot run on this device at all.
  virtual std::vector<Operation> operations() const = 0;
  // Whether a config can be launched again and again, with nothing in between.
  virtual bool can_sustain() const = 0;

  virtual Space space(const Problem& problem) const = 0;
  virtual std::optional<std::string> why_declined(const Problem& problem) const = 0;
  virtual std::optional<std::string> why_inapplicable(const Problem& problem,
                                                      const std::string& perfconfig) const = 0;

  // The main kernel first. It may be called from many threads.
  virtual std::vector<KernelSource> sources(const Problem& problem, const std::string& perfconfig) const = 0;
  // Why a main kernel's code is not worth running.
  virtual std::optional<std::string> why_unfit(const CodeObject& code) const = 0;
  // The kernels that verify and time these.
  virtual std::vector<KernelSource> tools() const = 0;

  virtual double operand_bytes(const Problem& problem) const = 0;
  // How long a reference that the user wrote may run.
  virtual void set_reference_timeout(double /*seconds*/) {}
  // The CPU has no compiler.
  virtual std::unique_ptr<Verifier> make_verifier(Workspace& workspace, const Compiler* compiler,
                                                  const Problem& problem) const = 0;
};

// The device must outlive these.
std::unique_ptr<KernelSet> builtin_kernel_set(const Device& device);
// Throws InputError for a mistake in a description. If a reference hangs, another thread calls `give_up`,
// which must end the process, since nothing else stops a kernel.
std::unique_ptr<KernelSet> source_kernel_set(const Device& device,
                                             const std::vector<std::string>& description_files,
                                             std::function<void(const std::string& reason)> give_up);

}  // namespace tiletune
