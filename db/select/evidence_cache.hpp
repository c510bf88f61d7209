#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "db/select/space_map.hpp"
#include "db/select/view_cache.hpp"
#include "db/store/source_list.hpp"

namespace tiletune {

// The problem's input and output types. A mix of 8-bit floats counts as the first of them.
std::vector<DataType> operand_types(const Problem& problem);

std::vector<const Series*> series_in(const SourceList& sources);

// What OfferRule reads from many problems at once. It never lags behind the store. If threads share it, each
// function may throw ViewIsNewer.
class EvidenceCache {
 public:
  // The configs whose wrong result stands on some problem.
  std::shared_ptr<const std::set<std::string>> wrong_configs(Store& store, const SourceList& sources);
  std::shared_ptr<const SpaceMap> space_map(Store& store, const std::vector<const Series*>& series,
                                            const std::vector<DataType>& input_types);
  // Whether the config ran correctly on a tuned problem that has these operand types.
  bool ran_with(Store& store, const Series& series, const std::vector<DataType>& operands,
                const std::string& perfconfig);

  ViewCache& views() { return views_; }

 private:
  ViewCache views_;
};

}  // namespace tiletune
