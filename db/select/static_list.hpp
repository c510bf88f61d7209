#pragma once

#include <optional>

#include "db/select/selector_cache.hpp"

namespace tiletune {

// The quick-tune list for an operation and type. A shorter list is a prefix of a longer one, except perhaps
// for its last entry.
std::optional<ConfigList> static_list(SelectorCache& cache, Store* store, const Query& query, Op op,
                                      DataType type, size_t size, ListAge age);

}  // namespace tiletune
