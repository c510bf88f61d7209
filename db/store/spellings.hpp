#pragma once

#include <map>
#include <string>

#include "db/store/store.hpp"

namespace tiletune {

// Whether `left` has an older perfconfig version, which more compilers can read. Ties are ordered by text.
bool is_older_spelling(const std::string& left, const std::string& right);

// Every perfconfig of the series, with the oldest spelling in which it was stored.
std::map<std::string, std::string> oldest_spellings(Store& store, const Series& series);

}  // namespace tiletune
