#pragma once

#include <cstddef>
#include <span>

namespace tiletune {

// Evicts exactly this memory from every cache. Returns false if the processor has no fast way to do so.
bool evict_from_host_caches(std::span<const std::byte> memory);

// Reads each cache line once, which pushes other memory out.
void read_through_host_caches(std::span<const std::byte> memory);

}  // namespace tiletune
