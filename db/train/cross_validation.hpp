#pragma once

#include <vector>

#include "db/train/efficiency.hpp"

namespace tiletune {

struct EfficiencySummary {
  size_t problems = 0;
  double mean = 0;  // Geometric.
  double worst = 0;
};

EfficiencySummary summarize(std::span<const double> efficiencies);

// The efficiency of the best of the first `length` configs, on held-out problems.
struct LengthScore {
  size_t length = 0;
  EfficiencySummary list;
  EfficiencySummary ranked;
};

struct CrossValidation {
  size_t folds = 0;
  std::vector<LengthScore> lengths;
  // A ranked config that was never measured on its problem is passed over, which flatters the ranking. This
  // is the share of problems whose first config was measured.
  double first_choice_measured = 0;
};

// Problems from one model layer stay in one fold: gemms that share N and K, and attentions that share their
// heads and keys. With fewer than two layers, there are no folds.
CrossValidation cross_validate(const EfficiencyMatrix& matrix, size_t most_folds = 5);

}  // namespace tiletune
