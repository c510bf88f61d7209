#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "kernels/runtime/launcher.hpp"
#include "kernels/verify/compare.h"
#include "kernels/verify/fill.h"

namespace tiletune {

inline constexpr size_t kGuardBytes = 65536;

// A device handle that its deleter releases.
template <class T>
using Owned = std::unique_ptr<T, std::function<void(T*)>>;

// A kernel that verifies or times others.
struct ToolKernel {
  std::string_view entry;
  std::string_view file;
};

// The tool kernels' sources, for compiling ahead.
KernelSource tool_source(const std::string& entry);
std::vector<KernelSource> tool_sources();

// What all verifiers on one device share: a stream, scratch memory, and the tool kernels that fill and
// inspect tensors on the device. The device must stay current on the calling thread.
class Workspace {
 public:
  explicit Workspace(Device& device);

  Device& device() const { return device_; }
  Stream stream() const { return stream_.get(); }
  bool on_host() const { return device_.info().target.vendor == Vendor::cpu; }
  void synchronize() const { device_.synchronize(stream()); }

  template <class Params>
  void launch_tool(const std::string& entry, int64_t blocks, const Params& params,
                   int threads = verify::kThreads) {
    const LaunchShape shape{.grid_x = static_cast<unsigned>(blocks),
                            .threads = static_cast<unsigned>(threads)};
    device_.launch(tool(entry), shape, params, stream());
  }
  // Enough for a grid-stride loop over so many items.
  int64_t blocks_for(int64_t items) const;

  void fill(const verify::FillParams& params);
  // These two wait for their result.
  verify::Findings compare(verify::CompareParams params);
  verify::Findings scan(const void* memory, size_t bytes, uint8_t expected);
  // Likewise for another's tool, which reports to its parameters' `findings`.
  template <class Params>
  verify::Findings inspect(Function function, int64_t items, Params params) {
    params.findings = findings_.get();
    const int64_t blocks = blocks_for(items);
    device_.launch(function, {.grid_x = static_cast<unsigned>(blocks), .threads = verify::kThreads}, params,
                   stream());
    return merged_findings(blocks);
  }

  // Scratch memory only grows, so candidates need not allocate. A larger request invalidates earlier
  // pointers.
  Scratch scratch(size_t bytes);
  Scratch poisoned_scratch(size_t bytes);
  // Reports a write to the guards of poisoned_scratch, or a counter that was left nonzero. Resets such
  // counters.
  std::optional<std::string> scratch_fault(size_t bytes);

 private:
  Function tool(const std::string& entry);
  verify::Findings merged_findings(int64_t blocks) const;

  Device& device_;
  Owned<OpaqueStream> stream_;
  Owned<verify::Findings> findings_;
  std::map<std::string, Function> tools_;
  DeviceBuffer scratch_;
  DeviceBuffer counters_;
};

}  // namespace tiletune
