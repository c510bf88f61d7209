#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "db/select/advisor.hpp"
#include "db/select/derived_cache.hpp"
#include "db/select/evidence_cache.hpp"
#include "db/select/greedy_list.hpp"
#include "db/select/near_shapes.hpp"
#include "db/select/sources.hpp"

namespace tiletune {

// What a selector keeps between queries.
class SelectorCache {
 public:
  explicit SelectorCache(const EmbeddedTables& tables) : advisor_(make_advisor(tables)) {}

  std::shared_ptr<const NearShapes> shapes(Store& store, const Series& series, DataType type, bool merge);
  std::shared_ptr<const GreedyList> greedy_list(Store& store, const Series& series, DataType type, bool merge,
                                                const std::set<std::string>& left_out, bool without_variants);
  // How many problems of this type have a winner. The count is capped where more would make no difference.
  int64_t tuned_problem_count(Store& store, const Series& series, DataType type, bool merge);
  // How many problems a build must have tuned before it may predict for others: a fraction of the most that
  // any source has. This keeps a few early results from displacing an embedded table or an earlier build.
  int64_t least_problems_to_predict(Store& store, const std::vector<SourceList>& source_lists, DataType type,
                                    bool merge, const ConfigList* embedded);
  const Advisor& advisor() const { return *advisor_; }
  EvidenceCache& evidence() { return evidence_; }

 private:
  std::unique_ptr<Advisor> advisor_;
  EvidenceCache evidence_;
  DerivedCache<NearShapes> shapes_;
  DerivedCache<GreedyList> lists_;
  DerivedCache<int64_t> tuned_counts_;
};

}  // namespace tiletune
