#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "schemas/device_key.hpp"

namespace tiletune {

// What config spaces and launch plans need to know of a device.
struct Target {
  Vendor vendor = Vendor::cpu;
  std::string arch;
  int cus = 1;
  int chiplets = 1;
  int wave_size = 1;
  int shared_bytes = 0;     // The most that one block can have.
  int64_t cache_bytes = 0;  // The last level.

  const Arch& features() const { return arch_named(arch); }
};

// A target from an arch's published figures, for use without the device. The key's counts replace the
// arch's usual ones. There is none for an arch that the built-in kernels do not compile for.
std::optional<Target> target_for(const DeviceKey& device);

constexpr int64_t ceil_div(int64_t value, int64_t step) { return (value + step - 1) / step; }
constexpr int64_t round_up(int64_t value, int64_t step) { return ceil_div(value, step) * step; }

}  // namespace tiletune
