#pragma once

#include <memory>

#include "db/select/advisor.hpp"
#include "db/select/breadth.hpp"
#include "db/select/evidence_cache.hpp"
#include "db/select/greedy_list.hpp"
#include "db/select/near_shapes.hpp"
#include "db/select/sources.hpp"

namespace tiletune {

// What a selector keeps between queries.
class SelectorCache {
 public:
  SelectorCache(const EmbeddedTables& tables, ListAge list_age)
      : tables_(tables), list_age_(list_age), advisor_(make_advisor(tables)) {}

  std::shared_ptr<const ShapeIndex> shapes(Store& store, const Series& series, DataType type, bool merge) {
    return evidence_.views().get<NearShapes>(store, {{&series}, type_class(type, merge)});
  }
  // Reading a large series takes seconds. While another thread does, a list that may lag comes from a sample.
  std::shared_ptr<const EfficiencyTable> efficiencies(Store& store, const Series& series, DataType type,
                                                      const Query& query, ListAge age) {
    using enum ViewCache::IfBusy;
    const Scope scope{.series = {&series},
                      .types = type_class(type, query.merge),
                      .without_variants = query.without_variants};
    auto whole =
        evidence_.views().get<EfficiencyTracker>(store, scope, age == ListAge::may_lag ? give_null : wait);
    return whole ? whole : evidence_.views().get<SampledEfficiencyTracker>(store, scope);
  }
  Breadth breadth(Store& store, const std::vector<SourceList>& source_lists, DataType type, bool merge) {
    return {evidence_.views(), store, source_lists, type_class(type, merge)};
  }

  const EmbeddedTables& tables() const { return tables_; }
  ListAge list_age() const { return list_age_; }
  const Advisor& advisor() const { return *advisor_; }
  EvidenceCache& evidence() { return evidence_; }

 private:
  const EmbeddedTables& tables_;
  ListAge list_age_;
  std::unique_ptr<Advisor> advisor_;
  EvidenceCache evidence_;
};

}  // namespace tiletune
