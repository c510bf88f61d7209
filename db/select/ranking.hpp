#pragma once

#include <vector>

#include "db/select/selector_cache.hpp"

namespace tiletune {

// Up to `size` configs for the problem, the best first, each with where it came from.
std::vector<Answer> rank_configs(SelectorCache& cache, Store* store, const Query& query,
                                 const Problem& problem, size_t size);

// The best config that the database has timed on this problem and device and that may be offered, if any.
std::vector<Answer> exact_answers(SelectorCache& cache, Store* store, const Query& query,
                                  const Problem& problem);

}  // namespace tiletune
