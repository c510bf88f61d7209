#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace tiletune::sweep {

struct LoadSources {
  std::string nvml = "libnvidia-ml.so.1";
  std::filesystem::path pci_devices = "/sys/bus/pci/devices";
};

// Says so if another process seems to compute on the GPU with this UUID. Ask while the GPU's own runner is
// idle: the drivers report a recent average, so what it ran a moment ago may still show. Where the driver
// does not tell, as for a partition, the GPU counts as free.
std::optional<std::string> why_in_use(const std::string& uuid, const LoadSources& sources = {});

}  // namespace tiletune::sweep
