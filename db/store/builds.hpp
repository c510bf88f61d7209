#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "db/store/store.hpp"

namespace tiletune {

// Makes the build answer every query that names none, on the devices that know it. It replaces the pins that
// held there. Without a kernel set, it applies to each that has such a build. Throws InputError if none has.
void pin_build(Store& store, const std::optional<std::string>& kernels, const std::string& build);
void unpin_builds(Store& store, const std::optional<std::string>& kernels);

struct PrunedBuild {
  std::string kernels;
  Op op;
  DeviceKey device;
  std::string build;
  int64_t dropped = 0;
  int64_t kept = 0;  // Of the problems whose last answer is in this build.
};

struct PruneOptions {
  std::optional<std::string> kernels;
  int keep = 2;  // The newest measured builds of each kernel set, operation and device.
  bool dry_run = false;
};

// Drops older builds' measurements, all or none, and then returns the space to the file system. Pinned builds
// and rows without a build stay, and no query that names no build loses its exact answer.
std::vector<PrunedBuild> prune(Store& store, const PruneOptions& options);

}  // namespace tiletune
