#pragma once

#include "db/formats/io/input.hpp"

namespace tiletune {

// Whether SQLite could open the input as it is. A gzipped database is not.
bool is_sqlite_file(const Input& input);

}  // namespace tiletune
