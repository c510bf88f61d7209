#pragma once

#include <filesystem>

#include "db/store/store.hpp"
#include "server/sweep/options.hpp"

namespace tiletune::sweep {

// Writes a database with the two newest builds' measurements of the sweep's problems, as the starting point
// for a sweep on another machine. Merging it back adds nothing.
void write_seed(Store& store, const SweepOptions& options, const std::filesystem::path& path);

}  // namespace tiletune::sweep
