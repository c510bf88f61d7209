#pragma once

#include <array>
#include <cstddef>

// A stand-in for ROCm's libraries, with two emulated GPUs, so that the product's HIP code runs without one.
// Its times are the host's, and mean nothing.
namespace emulator {

struct StandInGpu {
  const char* arch;
  const char* features;
  int wave_size;
};

inline constexpr std::array kStandInGpus{StandInGpu{"gfx942", ":sramecc+:xnack-", 64},
                                         StandInGpu{"gfx1201", "", 32}};

// If this names a libhiprtc.so, every source also goes through it, and fails if it fails there.
inline constexpr const char* kRealHiprtcVariable = "STAND_IN_REAL_HIPRTC";

// If this names a folder, each compilation of a portable kernel leaves a file there, and none goes on until
// there are kMeetingSize. It fails if they do not come.
inline constexpr const char* kMeetingVariable = "STAND_IN_MEETING";
inline constexpr int kMeetingSize = 16;

// If this names a file, each compilation waits for as long as that file exists.
inline constexpr const char* kHoldVariable = "STAND_IN_HOLD";

// Leads each image, as hipModuleLoadData is not told its size.
struct ImageHeader {
  char arch[16];
  size_t library_bytes;
};

}  // namespace emulator
