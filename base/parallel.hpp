#pragma once

#include <cstddef>
#include <functional>

namespace tiletune {

// Calls `work` with 0 to `count` - 1, on a thread for each core. An exception in one call, or an interruption
// of the caller, interrupts the others and is rethrown.
void in_parallel(size_t count, const std::function<void(size_t)>& work);

}  // namespace tiletune
