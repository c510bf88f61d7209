#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "db/store/store.hpp"

namespace tiletune {

inline constexpr size_t kMostMisses = 1000;

struct MissKey {
  std::string kernels;
  DeviceKey device;  // As given in the query.
  std::string problem;

  auto operator<=>(const MissKey&) const = default;
};

struct MissTally {
  std::string match;  // The Match of the latest answer.
  int64_t count = 0;
  int64_t last_asked = 0;
};

using Miss = std::pair<MissKey, MissTally>;
using MissCounts = std::map<MissKey, MissTally>;

void add_miss(MissCounts& counts, MissKey key, const MissTally& tally);
// The most requested first.
std::vector<Miss> most_wanted(MissCounts counts);

MissCounts read_misses(Store& store);
// Adds the counts, and returns the rows that had to make room. Throws StorageError rather than wait long for
// another writer.
MissCounts save_misses(Store& store, const MissCounts& counts);

}  // namespace tiletune
