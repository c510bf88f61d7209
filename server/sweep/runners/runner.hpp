#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <vector>

#include "schemas/measurement.hpp"
#include "server/sweep/waiting.hpp"

namespace tiletune::sweep {

// The device or its runner is unusable. No config is to blame, and the device's work moves to another.
class DeviceFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// No config can be measured on this problem.
class ProblemFault : public std::runtime_error {
 public:
  ProblemFault(const std::string& reason, bool declined) : std::runtime_error(reason), declined_(declined) {}
  bool declined() const { return declined_; }

 private:
  bool declined_;
};

struct OpBuild {
  std::string build;
  std::vector<std::string> fields;

  bool operator==(const OpBuild&) const = default;
};

// What a runner says of itself.
struct RunnerInfo {
  std::string kernels;
  DeviceKey device;
  std::string uuid;
  std::string target_name;
  std::string method;
  OpBuild usual;
  std::map<Op, OpBuild> ops;
  bool awaits = false;    // It answers `await`, and limits its compilations itself.
  bool sustains = false;  // It can time under unbroken load.

  const OpBuild& of(Op op) const { return ops.contains(op) ? ops.at(op) : usual; }
  Setup setup(Op op) const { return {kernels, of(op).build, device, method}; }
  // A runner that lists any named operation in `ops` has no others.
  bool may_have(const Op& op) const {
    const auto is_users = [](const auto& entry) { return is_named(entry.first); };
    return !is_named(op) || ops.contains(op) || std::ranges::none_of(ops, is_users);
  }
  bool operator==(const RunnerInfo&) const = default;
};

struct Reading {
  Status status = Status::ok;
  bool busy = false;  // The device is in use or out of memory. `status` is then meaningless.
  std::vector<double> nanoseconds;
  std::optional<double> error;
  std::string reason;

  bool ok() const { return status == Status::ok && !busy; }
};

struct Sampling {
  int samples = 1;
  std::optional<double> cutoff;  // Stop after the first sample if it exceeds this many nanoseconds.
  // Launch without a break for this long first, and then during the samples. Only if the runner `sustains`.
  std::optional<Seconds> sustain;
};

struct ProblemSpace {
  std::vector<std::string> configs;  // Distinct, the default first.
  StatedWork work;
};

// A device, as a sweep sees it. Problems are in their canonical text. Any call may throw DeviceFault or
// Stopped, and starts the runner again if it has ended.
class Runner {
 public:
  virtual ~Runner() = default;

  // `timeout` limits one measurement. It and `stop` apply to all later calls.
  virtual RunnerInfo start(Seconds timeout, std::stop_token stop) = 0;
  // Ends the runner's processes.
  virtual void end() = 0;

  // Throws ProblemFault in place of an empty space.
  virtual ProblemSpace space(const std::string& problem) = 0;

  // Queues background compilation, at the front if `first`. Returns false if the runner does not support it.
  virtual bool compile(const std::string& problem, const std::vector<std::string>& configs, bool first) = 0;
  // Nothing more will be measured on the problem.
  virtual void finish(const std::string& problem) = 0;

  // Throws ProblemFault if the problem's inputs cannot be made.
  virtual Reading measure(const std::string& problem, const std::string& config,
                          const Sampling& sampling) = 0;

  // Whether `measure` takes Sampling::sustain.
  virtual bool sustains() const = 0;
  // Leaves the device idle.
  virtual void rest(Seconds duration) = 0;
};

}  // namespace tiletune::sweep
