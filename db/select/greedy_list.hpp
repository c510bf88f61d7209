#pragma once

#include <set>
#include <string>
#include <vector>

#include "db/store/store.hpp"

namespace tiletune {

// A quick-tune list built greedily: each entry is the config that most improves on those before it, so every
// prefix is a good list. It ends once every problem's best config is in it.
struct GreedyList {
  std::vector<std::string> perfconfigs;
  std::set<std::string> working;  // Every config that ran correctly on a tuned problem.
  std::set<DataType> measured_types;
};

GreedyList make_greedy_list(Store& store, const Series& series, const std::vector<DataType>& types,
                            size_t most, const std::set<std::string>& left_out, bool without_variants);

}  // namespace tiletune
