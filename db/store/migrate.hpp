#pragma once

#include <span>
#include <string>

#include "base/embedded_file.hpp"
#include "db/store/sqlite.hpp"

namespace tiletune {

// The files of migrations/. Those named NNN_*.sql together lead from schema NNN - 1 to NNN.
std::span<const EmbeddedFile> migration_files();

// Brings the file to the newest schema, all or not at all. An older one is first copied to
// "<path>.schema-N.backup". A newer one, or another program's, is refused untouched. Returns a warning, if
// any.
std::string migrate(sql::Connection& db, std::span<const EmbeddedFile> migrations = migration_files());

}  // namespace tiletune
