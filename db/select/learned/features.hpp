#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "db/select/learned/input_names.hpp"
#include "kernels/space/target.hpp"
#include "schemas/measurement.hpp"
#include "schemas/operation.hpp"
#include "schemas/perfconfig.hpp"

namespace tiletune {

// The model's input for one config on one problem. Trees only compare values, so each is reduced to 16 bits
// in a way that preserves order.
//
// Stored models refer to features by index, so changing one needs a new kRankerFormat. Every model has the
// first 64. The next 32 are for further attributes and fields, and are 0 until used. The rest are a built-in
// family's TimeClues.
inline constexpr size_t kUsualFeatureCount = 64;
inline constexpr size_t kCluesAt = 96;
inline constexpr size_t kFeatureCount = 128;
using Features = std::array<uint16_t, kFeatureCount>;

// A config's fields, interpreted as tile size, split count, pipeline stages and so on.
struct ConfigTraits {
  std::vector<int64_t> values;
  std::vector<int64_t> later_values;  // Values of the built-in fields that perfconfig v1 cannot express.
  int family = 0;                     // Of a built-in config.
  Tile tile;
  double parts = 1;
  double stages = 1;
  double waves = 1;
  double cluster_rows = 1;
  double cluster_columns = 1;
  // One for each of the `fields` and of the `extents` in InputNames.
  std::vector<uint16_t> codes;
  std::vector<double> extents;
};

// Of a named problem: one for each of the `keys` and of the `sizes` in InputNames.
struct NamedInputs {
  std::vector<uint16_t> codes;
  std::vector<double> sizes;
  size_t tiled = 0;  // How many of them have an extent.
};

// `fields` are the names that a user's runner gave. Throws InputError for a malformed built-in perfconfig.
ConfigTraits traits_of(const std::string& perfconfig, const ConfigContext& context,
                       const std::vector<std::string>& fields, const InputNames& names = {});

class ProblemFeatures {
 public:
  static constexpr size_t kLeaderCount = 512;

  ProblemFeatures(const Setup& setup, const Problem& problem, const InputNames& names = {});

  // The first kLeaderCount configs of the problem's space. Empty for kernel sets other than the built-in one.
  const std::vector<std::string>& leaders() const { return leaders_; }
  // Whether leaders() is sorted by estimated time.
  bool is_estimated() const { return least_cycles_.has_value(); }
  bool has_whole_space() const { return !leaders_.empty() && leaders_.size() < kLeaderCount; }

  // The config's estimated time divided by that of the space's first config, if both have an estimate.
  std::optional<double> estimated_slowness(const std::string& perfconfig) const;

  Features with(const std::string& perfconfig, const ConfigTraits& config) const;

 private:
  void place_clues(const std::string& perfconfig, const ConfigTraits& config, Features& features) const;

  Work work_;
  double element_bytes_ = 1;
  bool is_fp8_ = false;
  double cus_ = 1;
  double shared_bytes_ = 1;
  Features attributes_{};  // The problem's attributes at their feature indices; the rest are 0.
  std::optional<NamedInputs> named_;
  Problem problem_;
  std::optional<Target> target_;
  std::vector<std::string> leaders_;
  std::optional<double> least_cycles_;
  std::map<int, double> first_times_;  // By family, the time clue of its first config in the space.
};

}  // namespace tiletune
