#pragma once

#include <filesystem>
#include <vector>

#include "db/store/store.hpp"
#include "server/sweep/options.hpp"
#include "server/sweep/schedule/remote_devices.hpp"

namespace tiletune::sweep {

// Writes the database that a sweep on another machine starts from. It has the sweep's problems, and for the
// search's first guesses the trained models and a sample of the other problems. These come from the two
// newest builds, the devices' own builds, and imports that name none. No devices means any. Merging it back
// adds nothing. `schema` is the newest that the other machine reads.
void write_seed(Store& store, const SweepOptions& options, const std::vector<RemoteDevice>& devices,
                int64_t schema, const std::filesystem::path& path);

}  // namespace tiletune::sweep
