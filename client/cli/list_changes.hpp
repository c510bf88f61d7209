#pragma once

#include <string>
#include <vector>

#include "db/train/gate.hpp"

namespace tiletune {

// What `tables` prints: the lists' figures, then a count of each kind of finding, then the findings.
std::string format_changes(const std::vector<ListChange>& changes);

}  // namespace tiletune
