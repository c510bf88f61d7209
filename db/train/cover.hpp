#pragma once

#include <functional>
#include <string>
#include <vector>

#include "db/select/select.hpp"
#include "db/store/store.hpp"

namespace tiletune {

struct CoverOptions {
  double threshold = 0.93;
  bool merge = true;
  // Gets each perfconfig in its canonical spelling. A rejected config does not count as any problem's best
  // either.
  std::function<bool(const std::string& perfconfig)> accepts;
};

// A list as rocMLIR makes it: the fewest configs such that every problem has one within the threshold of its
// best. Configs that cover the most problems come first, spelled as imported. Throws if the CBC solver cannot
// be loaded.
std::vector<std::string> smallest_cover(Store& store, const Series& series, DataType type,
                                        const CoverOptions& options);

// The smallest cover from the first series that may answer the query and has one.
std::optional<ConfigList> cover_list(Store& store, const Query& query, Op op, DataType type,
                                     double threshold);

}  // namespace tiletune
