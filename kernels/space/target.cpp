#include "kernels/space/target.hpp"

namespace tiletune {

std::optional<Target> target_for(const DeviceKey& device) {
  constexpr int64_t kMebibyte = 1 << 20;
  const Arch& arch = arch_named(device.arch);
  if (!arch.vendor || !arch.figures) return std::nullopt;
  const bool has_chiplets = device.chiplets > 0 && arch.vendor != Vendor::cpu;
  return Target{.vendor = *arch.vendor,
                .arch = device.arch,
                .cus = device.cus > 0 ? device.cus : arch.figures->cus,
                .chiplets = has_chiplets ? device.chiplets : arch.figures->chiplets,
                .wave_size = arch.wave_size,
                .shared_bytes = arch.figures->shared_kib * 1024,
                .cache_bytes = arch.figures->cache_mib * kMebibyte};
}

}  // namespace tiletune
