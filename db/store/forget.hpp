#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "db/store/store.hpp"

namespace tiletune {

// A sweep's or an import's measurements from one host.
struct SourceSummary {
  OriginKind kind = OriginKind::sweep;
  std::string id;
  std::string host;
  std::string description;
  std::string merged_by;  // If it arrived by a database merge, that import's ID.
  int64_t first_seen = 0;
};

std::vector<SourceSummary> list_sources(Store& store);

enum class ForgetBy { sweep, import, host };

struct Forgotten {
  std::vector<SourceSummary> sources;  // Empty if nothing matched.
  int64_t measurements = 0;
};

// Atomically deletes measurements, and records a retraction so that no merge brings them back.
Forgotten forget(Store& store, ForgetBy by, const std::string& name, bool dry_run);

}  // namespace tiletune
