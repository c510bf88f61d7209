#include "server/sweep/runners/gpu_load.hpp"

#include <fstream>
#include <map>
#include <mutex>

#include "base/shared_library.hpp"
#include "base/text.hpp"

namespace tiletune::sweep {
namespace {

// A desktop session alone stays below this load.
constexpr unsigned kBusyPercent = 25;

struct Nvml {
  struct Utilization {
    unsigned gpu = 0;
    unsigned memory = 0;
  };
  int (*device_by_uuid)(const char*, void**) = nullptr;
  int (*compute_processes)(void*, unsigned*, void*) = nullptr;
  int (*utilization)(void*, Utilization*) = nullptr;
};

std::optional<Nvml> load_nvml(const std::string& name) {
  try {
    const SharedLibrary library({name});
    Nvml nvml;
    int (*initialize)() = nullptr;
    library.bind(initialize, "nvmlInit_v2");
    library.bind(nvml.device_by_uuid, "nvmlDeviceGetHandleByUUID");
    library.bind(nvml.compute_processes, "nvmlDeviceGetComputeRunningProcesses_v3");
    library.bind(nvml.utilization, "nvmlDeviceGetUtilizationRates");
    return initialize() == 0 ? std::optional(nvml) : std::nullopt;
  } catch (const LibraryError&) {
    return std::nullopt;
  }
}

unsigned nvidia_load(const std::string& uuid, const std::string& library) {
  static std::mutex mutex;
  static std::map<std::string, std::optional<Nvml>> loaded;
  const std::lock_guard lock(mutex);
  if (!loaded.contains(library)) loaded[library] = load_nvml(library);
  const std::optional<Nvml>& nvml = loaded[library];
  void* device = nullptr;
  if (!nvml || nvml->device_by_uuid(uuid.c_str(), &device) != 0) return 0;
  // With a null list, NVML only counts the processes. In a container their IDs would mean nothing anyway.
  unsigned processes = 0;
  nvml->compute_processes(device, &processes, nullptr);
  Nvml::Utilization utilization;
  return processes > 1 && nvml->utilization(device, &utilization) == 0 ? utilization.gpu : 0;
}

std::string first_word(const std::filesystem::path& path) {
  std::string word;
  std::ifstream(path) >> word;
  return word;
}

unsigned amd_load(const std::string& uuid, const std::filesystem::path& pci_devices) {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(pci_devices, error)) {
    const std::filesystem::path& folder = entry.path();
    if (uuid != "PCI-" + folder.filename().string() && uuid != "GPU-" + first_word(folder / "unique_id"))
      continue;
    // Partitions share one figure, so a neighbour's work would count.
    const std::string partition = first_word(folder / "current_compute_partition");
    if (!partition.empty() && partition != "SPX") return 0;
    return static_cast<unsigned>(to_integer(first_word(folder / "gpu_busy_percent")).value_or(0));
  }
  return 0;
}

}  // namespace

std::optional<std::string> why_in_use(const std::string& uuid, const LoadSources& sources) {
  if (!uuid.starts_with("GPU-") && !uuid.starts_with("PCI-")) return std::nullopt;
  const bool is_busy =
      nvidia_load(uuid, sources.nvml) >= kBusyPercent || amd_load(uuid, sources.pci_devices) >= kBusyPercent;
  return is_busy ? std::optional<std::string>("another process is computing on the GPU") : std::nullopt;
}

}  // namespace tiletune::sweep
