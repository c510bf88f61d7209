#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "db/store/misses.hpp"

namespace tiletune {

// Remembers the counts of about a million misses that no longer fit the list, by a hash of their keys. A
// shape that comes back then goes on counting, and so overtakes all that were asked for only once. When it is
// full, the lowest counts go first.
class EvictedMisses {
 public:
  void add(const MissKey& key, int64_t count);
  // Removes the key, and returns its count or 0.
  int64_t take(const MissKey& key);

 private:
  static constexpr size_t kBuckets = 1 << 17;
  static constexpr size_t kSlotsPerBucket = 8;

  struct Slot {
    uint32_t fingerprint = 0;
    uint32_t count = 0;
  };

  std::vector<std::array<Slot, kSlotsPerBucket>> buckets_;  // Empty until it is needed.
  size_t turn_ = 0;
};

}  // namespace tiletune
