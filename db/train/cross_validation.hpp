#pragma once

#include <vector>

#include "db/train/curve.hpp"

namespace tiletune {

// The efficiency of the best of the first configs, on held-out problems.
struct HeldOutScore {
  EfficiencySummary list;
  // A ranked config that was never measured on its problem is passed over, which flatters the ranking. So
  // this has no measured share.
  EfficiencySummary ranked;
};

struct LengthScore : HeldOutScore {
  size_t length = 0;
  // The same for the plain problems alone and for the variants alone, if there are both. See `plain_form_of`.
  std::optional<HeldOutScore> plain;
  std::optional<HeldOutScore> variants;
};

struct CrossValidation {
  size_t folds = 0;
  std::vector<LengthScore> lengths;
  double first_choice_measured = 0;  // The share of problems whose first ranked config was measured.
};

// Problems from one model layer stay in one fold: gemms that share N and K, and attentions that share their
// heads and keys. With fewer than two layers, there are no folds.
CrossValidation cross_validate(const EfficiencyMatrix& matrix, size_t most_folds = 5,
                               const StoredSeries* stored = nullptr);

}  // namespace tiletune
