#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/space/target.hpp"
#include "schemas/measurement.hpp"
#include "schemas/perfconfig.hpp"

namespace tiletune {

// What a model sees of a config on a problem. Trees only compare, so each number is cut to 16 bits that keep
// its order. A change to a feature that stored models use needs a new kRankerFormat.
inline constexpr size_t kFeatureCount = 64;
using Features = std::array<uint16_t, kFeatureCount>;

// What a config's fields mean, in a gemm's terms. For attention M is the queries, N the output's columns, and
// K the keys.
struct ConfigTraits {
  std::vector<int64_t> values;
  double tile_m = 0;  // 0 is the whole extent.
  double tile_n = 0;
  double tile_k = 0;
  double parts = 1;
  double stages = 1;
  double waves = 1;
  double cluster_m = 1;
  double cluster_n = 1;
  bool packs_heads = false;
};

// `fields` are the names that a user's runner gave. Throws InputError for a malformed perfconfig.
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
  void describe(const GemmProblem& gemm);
  void describe(const AttentionProblem& attention);

  double g_ = 1;
  double m_ = 1;
  double n_ = 1;
  double k_ = 1;
  double shared_heads_ = 1;
  double key_width_ = 0;  // Attention's head dimension of Q and K.
  double element_bytes_ = 1;
  bool is_fp8_ = false;
  double cus_ = 1;
  double shared_bytes_ = 1;
  std::array<double, 9> particulars_{};
  Problem problem_;
  std::optional<Target> target_;
  std::vector<std::string> leaders_;
  std::optional<double> least_cycles_;
};

// How unlike two problems of one operation are. Each size counts by its own ratio.
double shape_distance(const Problem& left, const Problem& right);

}  // namespace tiletune
