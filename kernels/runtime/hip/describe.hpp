#pragma once

#include <filesystem>

#include "kernels/runtime/hip/api.hpp"

namespace tiletune::hip {

// Builds a DeviceInfo from HIP's properties, filling in what HIP leaves out. `chiplets` is 0 if the runtime
// does not report it. `pci_devices` is the sysfs folder from which a GPU's partition mode is read.
DeviceInfo describe(int ordinal, const DeviceProperties& properties, int chiplets,
                    const std::filesystem::path& pci_devices = "/sys/bus/pci/devices");

}  // namespace tiletune::hip
