#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "db/store/store.hpp"

namespace tiletune::sweep {

// Passes on a running sweep's measurements, as small databases that hold only the problems with new ones.
// Merging is idempotent, so a part that is sent twice does no harm.
class ResultSender {
 public:
  ResultSender(std::string sweep, int64_t schema) : sweep_(std::move(sweep)), schema_(schema) {}

  // Gives `upload` a file with the problems that were measured since the last upload that did not throw.
  // `also` names more problems, whose spaces may have changed without a measurement.
  void send(Store& store, const std::function<void(const std::filesystem::path&)>& upload,
            const std::set<Problem>& also = {});

 private:
  // This sweep's measurements, by the series' ID and the problem.
  using Counts = std::map<std::pair<int64_t, Problem>, int64_t>;

  Counts count(Store& store) const;

  const std::string sweep_;
  const int64_t schema_;  // Of the files.
  Counts sent_;
};

}  // namespace tiletune::sweep
