#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "db/store/store.hpp"

namespace tiletune {

namespace sql {
// Goes up with every Transaction that commits, on any database.
uint64_t commits_of_this_process();
}  // namespace sql

struct ChangedProblem {
  int64_t id = 0;
  std::string text;
};

// The problems, each once, that got new rows in any series after this change. There is no result if rows were
// also removed, or if the database no longer remembers that far back.
std::optional<std::vector<ChangedProblem>> problems_changed_since(Store& store, int64_t change);

// Reports which problems got new measurements, so that a cache can invalidate only those.
class ChangeFeed {
 public:
  struct Changes {
    bool everything = false;
    std::vector<ChangedProblem> problems;
  };

  // What changed since the last call. The first call gives everything, and so does a change to the builds
  // or to the wrong results.
  Changes poll(Store& store);

 private:
  int64_t version_ = -1;
  int64_t last_change_ = 0;
};

}  // namespace tiletune
