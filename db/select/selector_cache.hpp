#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "db/select/advisor.hpp"
#include "db/select/derived_cache.hpp"
#include "db/select/greedy_list.hpp"
#include "db/select/near_shapes.hpp"
#include "db/select/sources.hpp"

namespace tiletune {

// What a selector keeps between queries.
class SelectorCache {
 public:
  std::shared_ptr<const NearShapes> shapes(Store& store, const Series& series, DataType type, bool merge);
  std::shared_ptr<const GreedyList> greedy_list(Store& store, const Series& series, DataType type, bool merge,
                                                const std::set<std::string>& left_out);
  // How many problems of this type have a winner. The count is capped where more would make no difference.
  int64_t tuned_problem_count(Store& store, const Series& series, DataType type, bool merge);
  // How many problems a build must have tuned before it may predict for others: a fraction of the most that
  // any source has. This keeps a few early results from displacing an embedded table or an earlier build.
  int64_t least_problems_to_predict(Store& store, const std::vector<SourceList>& source_lists, DataType type,
                                    bool merge, const std::optional<ConfigList>& embedded);
  const Advisor* advisor() const { return advisor_.get(); }

 private:
  std::unique_ptr<Advisor> advisor_ = make_advisor();
  DerivedCache<NearShapes> shapes_;
  DerivedCache<GreedyList> lists_;
  DerivedCache<int64_t> tuned_counts_;
};

// The configs that gave a wrong result on any problem, in `sources` up to and including `last`. They are
// offered only for problems on which they were verified.
std::set<std::string> wrong_configs(Store& store, const SourceList& sources, const Source& last);

// The same, over the sources that are not stale.
std::set<std::string> fresh_wrong_configs(Store& store, const SourceList& sources);

// Calls `visit(sources, source)` on every fresh source and then on every stale one, until it returns true.
template <class Visit>
bool any_source(const std::vector<SourceList>& source_lists, Visit visit) {
  for (const bool stale : {false, true}) {
    for (const SourceList& sources : source_lists) {
      for (const Source& source : sources) {
        if (source.stale == stale && visit(sources, source)) return true;
      }
    }
  }
  return false;
}

Provenance provenance_of(const Source& source, Match match);

}  // namespace tiletune
