#pragma once

#include <cstddef>

#include "kernels/runtime/device.hpp"

namespace tiletune {

inline constexpr size_t kScratchCounters = 16384;

// Device memory for one launch at a time, so each stream needs its own.
struct Scratch {
  void* data = nullptr;  // `scratch_bytes()` uninitialized bytes, aligned to 256.
  // kScratchCounters counters. They are zero before a launch, and it must leave them zero.
  int* counters = nullptr;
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
