#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "db/store/store.hpp"

namespace tiletune {

// Trained rankers, as text. They are derived data, and are dropped when their series loses measurements.

struct StoredRanker {
  int64_t id = 0;     // Never reused, so it can be a cache key.
  std::string types;  // Such as "f16+bf16".
};

std::vector<StoredRanker> stored_rankers(Store& store, const Series& series);
std::optional<std::string> ranker_text(Store& store, int64_t id);

// How many measurements the series had when it was last trained on, in one of these formats.
std::optional<int64_t> trained_size(Store& store, const Series& series, int oldest_format, int newest_format);

// Whether the weight of one of its problems has changed since then.
bool is_reweighted_since_training(Store& store, const Series& series);

void drop_rankers(Store& store, const Series& series);

// Replaces all of the series' rankers, unless it has lost measurements since it had this size.
void replace_rankers(Store& store, const Series& series, const SeriesSize& size, int format,
                     const std::map<std::string, std::string>& texts_by_types);

}  // namespace tiletune
