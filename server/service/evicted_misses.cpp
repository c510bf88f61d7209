#include "server/service/evicted_misses.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tiletune {
namespace {

uint64_t hash_of(const MissKey& key) {
  const DeviceKey& device = key.device;
  return std::hash<std::string>{}(fmt::format("{}\n{}\n{}\n{}\n{}\n{}", key.kernels, device.arch, device.cus,
                                              device.chiplets, device.name, key.problem));
}

}  // namespace

void EvictedMisses::add(const MissKey& key, int64_t count) {
  count += take(key);
  buckets_.resize(kBuckets);
  const uint64_t hash = hash_of(key);
  auto& bucket = buckets_[hash % kBuckets];
  // Equal counts take turns to go, so that any of them has a chance to stay for long.
  std::ranges::rotate(bucket, bucket.begin() + ++turn_ % kSlotsPerBucket);
  *std::ranges::min_element(bucket, {}, &Slot::count) = {
      static_cast<uint32_t>(hash >> 32), static_cast<uint32_t>(std::min<int64_t>(count, UINT32_MAX))};
}

int64_t EvictedMisses::take(const MissKey& key) {
  if (buckets_.empty()) return 0;
  const uint64_t hash = hash_of(key);
  for (Slot& slot : buckets_[hash % kBuckets]) {
    if (slot.fingerprint == hash >> 32) return std::exchange(slot, {}).count;
  }
  return 0;
}

}  // namespace tiletune
