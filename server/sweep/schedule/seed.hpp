#pragma once

#include <filesystem>

#include "db/store/store.hpp"
#include "server/sweep/options.hpp"

namespace tiletune::sweep {

// Writes a database with what the two newest builds know of the sweep's problems, for a sweep elsewhere to
// start from. Merging it back adds nothing.
void write_seed(Store& store, const SweepOptions& options, const std::filesystem::path& path);

}  // namespace tiletune::sweep
