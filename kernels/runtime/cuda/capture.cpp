#include "kernels/runtime/cuda/capture.hpp"

#include <optional>

#include "kernels/runtime/cuda/driver.hpp"

namespace tiletune::cuda {
namespace {

struct CaptureEnd {
  uint64_t capture = 0;
  void* node = nullptr;  // Null unless there is exactly one.

  bool operator==(const CaptureEnd&) const = default;
};

thread_local std::optional<CaptureEnd> after_own_launch;

// A stream that cannot be asked counts as not being captured. If that matters, its launch reports it.
std::optional<CaptureEnd> capture_end(Stream stream) {
  int status = 0;
  CaptureEnd end;
  void* const* nodes = nullptr;
  size_t count = 0;
  if (driver().capture_info(stream, &status, &end.capture, nullptr, &nodes, &count) != 0 || status == 0)
    return std::nullopt;
  if (count == 1) end.node = nodes[0];
  return end;
}

}  // namespace

void note_own_launch(Stream stream) { after_own_launch = capture_end(stream); }

bool is_capturing_behind_others(Stream stream) {
  const std::optional<CaptureEnd> end = capture_end(stream);
  return end && end != after_own_launch;
}

}  // namespace tiletune::cuda
