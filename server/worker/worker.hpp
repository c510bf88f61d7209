#pragma once

#include <map>
#include <memory>
#include <optional>

#include "kernels/timing/timer.hpp"
#include "server/worker/child_compiler.hpp"
#include "server/worker/compile_queue.hpp"
#include "server/worker/kernel_set.hpp"

namespace tiletune {

struct Outcome {
  // Or wrong, inapplicable, failed, or busy (out of memory, which is not the config's fault).
  std::string status = "ok";
  std::string reason;
  std::vector<double> nanoseconds;
  std::optional<double> error;
  bool restart = false;  // Only a new process can go on, as when the device's context is dead.
};

// Verifies and times a set of kernels on one device, one problem at a time. The device must stay current.
class Worker {
 public:
  // Without `children`, configs are compiled in this process.
  Worker(Device& device, std::unique_ptr<KernelSet> kernels,
         std::unique_ptr<ChildCompiler> children = nullptr);

  Device& device() const { return device_; }
  const KernelSet& kernels() const { return *kernels_; }
  std::string build(const KernelSet::Operation& operation) const;

  bool compiles() const { return compile_queue_.has_value(); }
  // For each compilation, and for a reference that the user wrote.
  void set_timeout(double seconds);

  // Queues the configs for background compilation. Returns false on a device without a compiler.
  bool compile_ahead(const Problem& problem, const std::vector<std::string>& perfconfigs, bool first);

  // Makes inputs and reference, and drops the previous problem's.
  Outcome prepare(const Problem& problem);
  // Waits until the config is compiled and loaded, so that `measure` need not.
  Outcome await(const Problem& problem, const std::string& perfconfig);
  // Verifies a config the first time that it is asked for on the prepared problem, and times it if it is
  // right. Stops after the first sample if that exceeds `cutoff` nanoseconds. With `sustain`, it times under
  // unbroken load, after so many seconds of it.
  Outcome measure(const Problem& problem, const std::string& perfconfig, int samples,
                  std::optional<double> cutoff, std::optional<double> sustain = std::nullopt);

 private:
  struct Checked {
    Outcome outcome;
    Candidate candidate;
  };

  template <class Step>
  Outcome guarded(const Step& step);
  bool context_is_dead() const;
  const Compiler& config_compiler() const;
  Outcome load(const Problem& problem, const std::string& perfconfig);
  std::vector<double> time(const Candidate& candidate, int samples, std::optional<double> cutoff);
  Checked check(const Problem& problem, const std::string& perfconfig);

  Device& device_;
  std::unique_ptr<KernelSet> kernels_;
  std::unique_ptr<ChildCompiler> children_;
  std::optional<CompileQueue> compile_queue_;
  // Created by the first `prepare`, so that running out of memory can be reported as `busy`.
  std::optional<Workspace> workspace_;
  std::optional<Timer> timer_;
  Problem prepared_;
  std::unique_ptr<Verifier> verifier_;
  std::map<std::string, Outcome> loaded_;
  std::map<std::string, Checked> checked_;
};

}  // namespace tiletune
