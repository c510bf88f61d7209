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
  // The problems of the type that have a winner. Counting stops where more would make no difference.
  int64_t breadth(Store& store, const Series& series, DataType type, bool merge);
  // The breadth that a source needs to speak for unmeasured problems: a share of the broadest one's. So a
  // first few results do not displace what an embedded table or an earlier build knows.
  int64_t breadth_needed(Store& store, const std::vector<SourceList>& source_lists, DataType type, bool merge,
                         const std::optional<ConfigList>& embedded);
  const Advisor* advisor() const { return advisor_.get(); }

 private:
  std::unique_ptr<Advisor> advisor_ = make_advisor();
  DerivedCache<NearShapes> shapes_;
  DerivedCache<GreedyList> lists_;
  DerivedCache<int64_t> breadths_;
};

// The configs found wrong on any problem, in the list's series up to and including `last`. They are never
// offered for a problem on which they were not verified.
std::set<std::string> suspects(Store& store, const SourceList& sources, const Source& last);

// The same, in the list's fresh series.
std::set<std::string> fresh_suspects(Store& store, const SourceList& sources);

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
