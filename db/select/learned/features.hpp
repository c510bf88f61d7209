#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/space/target.hpp"
#include "schemas/measurement.hpp"
#include "schemas/operation.hpp"
#include "schemas/perfconfig.hpp"

namespace tiletune {

// What a model sees of a config on a problem. Trees only compare, so each number is cut to 16 bits that keep
// its order. Stored models know features by position, so a change to one needs a new kRankerFormat.
//
// Every model has the first 64. The rest is room for attributes and fields that are added later, and is 0
// until they are.
inline constexpr size_t kUsualFeatureCount = 64;
inline constexpr size_t kFeatureCount = 96;
using Features = std::array<uint16_t, kFeatureCount>;

// What a config's fields mean for the work.
struct ConfigTraits {
  std::vector<int64_t> values;
  std::vector<int64_t> later_values;  // Of a built-in config's fields that v1 has no place for.
  Tile tile;
  double parts = 1;
  double stages = 1;
  double waves = 1;
  double cluster_rows = 1;
  double cluster_columns = 1;
};

// `fields` are the names that a user's runner gave. Throws InputError for a malformed built-in perfconfig.
ConfigTraits traits_of(const std::string& perfconfig, const ConfigContext& context,
                       const std::vector<std::string>& fields);

class ProblemFeatures {
 public:
  static constexpr size_t kLeaderCount = 512;

  ProblemFeatures(const Setup& setup, const Problem& problem);

  // The front of the problem's own config space. Only the built-in set has one.
  const std::vector<std::string>& leaders() const { return leaders_; }
  // Whether the leaders are in the order of an estimate of time.
  bool is_estimated() const { return least_cycles_.has_value(); }
  bool has_whole_space() const { return !leaders_.empty() && leaders_.size() < kLeaderCount; }

  // The config's estimated time over that of the space's first, where both have an estimate.
  std::optional<double> estimated_slowness(const std::string& perfconfig) const;

  Features with(const std::string& perfconfig, const ConfigTraits& config) const;

 private:
  Work work_;
  double element_bytes_ = 1;
  bool is_fp8_ = false;
  double cus_ = 1;
  double shared_bytes_ = 1;
  Features attributes_{};  // In their places, with 0 elsewhere.
  Problem problem_;
  std::optional<Target> target_;
  std::vector<std::string> leaders_;
  std::optional<double> least_cycles_;
};

}  // namespace tiletune
