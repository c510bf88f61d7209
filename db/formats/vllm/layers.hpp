#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "db/formats/export.hpp"
#include "db/formats/vllm/config_file.hpp"
#include "schemas/ops/named.hpp"

namespace tiletune {

// One series' winners for the problems that differ only in their token counts.
struct StoredLayer {
  const Series* series = nullptr;
  NamedFlags flags;                        // Without the token count.
  std::map<int64_t, std::string> winners;  // By token count.
  std::set<std::string> correct_configs;   // At any token count.
  bool has_times = false;                  // A sweep's do, and an imported config file's do not.
  // If one imported file has all the winners, these are that file's. Otherwise the counts ascend.
  std::vector<int64_t> order;
  ConfigFileLayout layout;

  Problem problem_at(int64_t tokens) const;
};

// The layers of one device's series of a named operation, in the order in which those answer. Problems
// without a token count are left out.
std::vector<StoredLayer> stored_layers(Store& store, const std::vector<Series>& series,
                                       const SeriesFilter& filter);

}  // namespace tiletune
