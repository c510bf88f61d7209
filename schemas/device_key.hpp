#pragma once

#include <string>

#include "schemas/arch.hpp"

namespace tiletune {

// Devices with equal keys are interchangeable. An unknown count is 0, and an unknown name is empty.
struct DeviceKey {
  std::string arch;  // Without feature suffixes: "gfx942", "sm_90", "cpu".
  int cus = 0;
  int chiplets = 0;
  std::string name;

  auto operator<=>(const DeviceKey&) const = default;
};

}  // namespace tiletune
