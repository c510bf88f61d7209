#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "client/lib/background_compiler.hpp"
#include "kernels/runtime/device.hpp"
#include "schemas/problem.hpp"

namespace tiletune {

// The config that runs a plan's launches while the plan's own compiles in the background.
class StandIn {
 public:
  struct Request {
    Problem problem;
    std::string perfconfig;  // The plan's own.
    Problem large_problem;   // One of the same kind whose config is fair at any size.
    // A config's kernels for the plan's problem and layout. Throws InputError if it cannot run them.
    std::function<std::vector<KernelSource>(const std::string&)> sources;
    // Makes a config's launcher, and returns how much scratch memory it needs.
    std::function<size_t(const std::string&)> prepare;
  };

  explicit StandIn(Device& device) : device_(device) {}

  // Whether the plan needs a stand-in and there is one. It is then the last config that was prepared.
  bool choose(const Request& request);

  // Whether it runs a launch on this stream. If not, it never will again.
  bool serves(Stream stream);

  // Ends its service, and loads what has been compiled of the plan's own kernels.
  void retire();

  // Empty once the plan's own config has taken over, or will at the next launch.
  const char* perfconfig() const { return is_needed() ? perfconfig_.c_str() : ""; }

 private:
  bool is_needed() const;
  void stand_in_if_needed(const Request& request);
  bool prepare_best(const Request& request);

  Device& device_;
  std::atomic<bool> is_active_ = false;
  std::string perfconfig_;
  std::vector<KernelSource> awaited_;
  std::vector<FutureCode> awaited_code_;
};

}  // namespace tiletune
