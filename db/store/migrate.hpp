#pragma once

#include <span>
#include <string>

#include "base/embedded_file.hpp"
#include "db/store/sqlite.hpp"

namespace tiletune {

// The files of migrations/. Together, those named NNN_*.sql upgrade schema NNN - 1 to NNN.
std::span<const EmbeddedFile> migration_files();

// Atomically upgrades the file to the newest schema, after copying it to "<path>.schema-N.backup". A file
// with a newer schema, or from another program, is refused and left untouched. Returns a warning, if any.
//
// If the connection is read-only, it upgrades a copy in temporary tables, which hide the file's own.
std::string migrate(sql::Connection& db, std::span<const EmbeddedFile> migrations = migration_files());

int64_t newest_schema();
int64_t schema_of(const std::filesystem::path& database);

// The schema of the last releases whose tuners do not say which one they read.
inline constexpr int64_t kOldestWrittenSchema = 3;

// Takes a database of the newest schema back to this one, or as far as kOldestWrittenSchema, for an earlier
// release to read. It drops what that schema cannot hold, so use it on a copy.
void downgrade(sql::Connection& db, int64_t schema);

bool has_upgraded_copy(sql::Connection& db);
void drop_upgraded_copy(sql::Connection& db);

}  // namespace tiletune
