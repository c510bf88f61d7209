#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/descriptor.hpp"

// The OS holds these locks only while the descriptor is open, so a killed process leaves none behind.
namespace tiletune::sweep {

// Keeps every other process on this machine, of any user, from measuring on a device.
std::optional<Descriptor> try_lock_device(const std::string& identity);

// Claims the exclusive right to run one sweep of this database.
std::optional<Descriptor> try_claim_sweep(const std::filesystem::path& database, const std::string& id);
bool is_claimed(const std::filesystem::path& database, const std::string& id);

}  // namespace tiletune::sweep
