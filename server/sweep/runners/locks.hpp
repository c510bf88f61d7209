#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/descriptor.hpp"

// The kernel holds these locks for as long as the descriptor is open, so a killed process leaves none behind.
namespace tiletune::sweep {

// Keeps every other process on this machine, of any user, from measuring on a device.
std::optional<Descriptor> try_lock_device(const std::string& identity);

// The right to run a sweep of this database.
std::optional<Descriptor> try_claim_sweep(const std::filesystem::path& database, const std::string& id);
bool is_claimed(const std::filesystem::path& database, const std::string& id);

}  // namespace tiletune::sweep
