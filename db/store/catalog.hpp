#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "schemas/measurement.hpp"

namespace tiletune {

// Measurements with the same setup, operation and origin kind, so that their times are comparable.
struct Series {
  int64_t id = 0;
  Setup setup;
  Op op;
  OriginKind kind = OriginKind::sweep;
};

struct Build {
  int64_t id = 0;
  std::string name;
  int64_t first_seen = 0;  // Microseconds since 1970, by the clock of whoever saw it.
  bool pinned = false;
  std::vector<std::string> fields;  // The names that a runner gave its perfconfigs' fields.
  std::vector<Series> series;       // Swept series first, then imported ones.
};

// Everything known of one kernel set and operation on one device.
struct History {
  std::string kernels;
  Op op;
  DeviceKey device;
  std::vector<Build> builds;  // The newest first. Rows without a build belong to a final, unnamed entry.

  const Build* find(std::string_view name) const;
};

// The database's small tables. They change rarely, so a store keeps them in memory.
struct Catalog {
  int64_t version = -1;
  std::vector<History> histories;
  // Operations that this release does not know. Their rows are kept and merged, but never answer queries.
  std::vector<History> unknown_histories;

  std::vector<const History*> all_histories() const;

  const History* find(std::string_view kernels, Op op, const DeviceKey& device) const;
  const Series* find(const Setup& setup, Op op, OriginKind kind) const;
  // The names that a user's runner gave its fields, in this build or else in the newest that has any.
  std::vector<std::string> runner_fields(const ConfigContext& context,
                                         std::string_view build_name = {}) const;
};

}  // namespace tiletune
