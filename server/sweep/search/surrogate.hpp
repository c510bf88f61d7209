#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "server/sweep/search/config_grid.hpp"
#include "server/sweep/search/gaussian_process.hpp"

namespace tiletune::sweep {

// Bayesian optimization: chooses which configs to measure next, by expected improvement. It sees a config
// only as the values in its text, so it works with any runner. A config is its index in the space.
class Surrogate {
 public:
  Surrogate(const std::vector<std::string>& space, uint64_t seed, const ValuesOf& values_of = users_values);

  // A config that failed has no time. Observing a config again corrects its time.
  void observe(size_t config, std::optional<double> nanoseconds);
  // Marks a config as about to be measured, so that neither it nor similar ones are proposed.
  void expect(size_t config);

  // Up to `count` configs that were never observed, expected or proposed, the most promising first.
  std::vector<size_t> propose(size_t count);
  // Likewise, those one step away from the best config.
  std::vector<size_t> propose_beside_best(size_t count);

 private:
  size_t random_untaken();
  size_t far_from_taken();
  size_t most_promising();
  const ConfigGrid::Branch* neglected_branch(const std::map<size_t, float>& observed) const;
  void update_model();
  std::map<size_t, float> scores() const;
  float prior_score(size_t config) const;

  ConfigGrid grid_;
  GaussianProcess model_;
  std::mt19937_64 random_;
  std::vector<bool> is_taken_;
  std::vector<size_t> taken_;    // In order.
  size_t modelled_ = 0;          // How many of `taken_` update_model has seen.
  size_t observed_at_gain_ = 0;  // How many had been observed when the best time last fell.
  std::optional<size_t> best_;
  std::map<size_t, double> times_;  // Infinite for a failure.
};

}  // namespace tiletune::sweep
