#pragma once

#include <cstddef>

#include "kernels/runtime/device.hpp"

namespace tiletune {

inline constexpr size_t kScratchCounters = 16384;

// Device memory that one launch at a time may use, so one per stream.
struct Scratch {
  void* data = nullptr;     // `scratch_bytes()` of any content, aligned to 256.
  int* counters = nullptr;  // kScratchCounters zeros, which every launch leaves zero again.
};

// A config made ready for one problem and memory layout. `launch` neither compiles nor allocates, queues
// all of its work on the stream, and may be called from many threads.
template <class Operands>
class Launcher {
 public:
  virtual ~Launcher() = default;

  virtual size_t scratch_bytes() const = 0;
  virtual void launch(const Operands& operands, const Scratch& scratch, Stream stream) const = 0;
};

}  // namespace tiletune
