#pragma once

#include "db/formats/io/input.hpp"

namespace tiletune {

// Whether SQLite could open the input as it is. False for a gzipped database.
bool is_sqlite_file(const Input& input);

}  // namespace tiletune
