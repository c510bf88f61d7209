#pragma once

#include <map>
#include <memory>
#include <vector>

#include "db/select/sources.hpp"
#include "db/select/view_cache.hpp"

namespace tiletune {

// How many problems of some input types each of a query's sources has tuned. It serves one query.
class Breadth {
 public:
  Breadth(ViewCache& views, Store& store, const std::vector<SourceList>& source_lists,
          std::vector<DataType> types);

  // The count is capped where more would make no difference.
  int64_t of(const Series& series);

  // How many problems a build must have tuned before it may predict for others: a fraction of the most that
  // any source has. This keeps a few early results from displacing an embedded table or an earlier build.
  int64_t least_to_predict(const ConfigList* embedded);

 private:
  ViewCache& views_;
  Store& store_;
  const std::vector<SourceList>& source_lists_;
  std::vector<DataType> types_;
  std::shared_ptr<const std::map<int64_t, int64_t>> counts_;  // By series.
};

}  // namespace tiletune
