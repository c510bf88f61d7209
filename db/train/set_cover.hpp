#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace tiletune {

// Solves minimum hitting set: the fewest members such that every set contains one, sorted. No set may be
// empty. The result does not depend on the order of the sets. Throws if the optimum cannot be proved within a
// minute.
std::vector<uint32_t> fewest_members(std::vector<std::vector<uint32_t>> sets);

// `fewest_members`, or something that runs it elsewhere.
using CoverSolver = std::function<std::vector<uint32_t>(std::vector<std::vector<uint32_t>>)>;

}  // namespace tiletune
