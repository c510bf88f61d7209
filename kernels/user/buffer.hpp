#pragma once

#include "kernels/user/instance.hpp"
#include "kernels/verify/workspace.hpp"

namespace tiletune::user {

// The kernels that fill and check buffers.
std::vector<KernelSource> buffer_tool_sources();

// A buffer argument on the device: its copies, with guard bytes around each, and the reference's result.
// Checks look at the first copy.
class Buffer {
 public:
  Buffer(Workspace& workspace, const BufferPlan& plan, int copies);

  const Argument& argument() const { return *plan_.argument; }
  void* data(int copy) const { return memory_.data() + kGuardBytes + copy * stride_; }

  // Writes the guards and the contents.
  void initialize() const;
  // Fills every copy as the description says, or poisons the first if it is an output.
  void fill() const;

  // Takes the contents for the right result. Returns what makes them useless as that.
  std::optional<std::string> keep_as_reference();

  struct Comparison {
    std::optional<std::string> fault;
    double error = 0;  // The normalized RMSE.
    bool is_reference_intact = true;
  };
  Comparison compare() const;

  // Reports a write to the guards, or to an input.
  std::optional<std::string> stray_write() const;

 private:
  verify::Findings check(const void* expected) const;
  std::string position_text(int64_t position) const;

  Workspace& workspace_;
  const BufferPlan& plan_;
  int copies_;
  int64_t stride_;
  Function fill_;
  Function check_;
  DeviceBuffer memory_;
  DeviceBuffer expected_;
  double expected_squares_ = 0;  // Summed in a fixed order, so they serve as a checksum.
};

}  // namespace tiletune::user
