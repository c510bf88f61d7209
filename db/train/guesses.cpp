#include "db/train/guesses.hpp"

#include <algorithm>
#include <cmath>

#include "base/interruption.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {

Guesser::Guesser(const EfficiencyMatrix& matrix, const Forest& forest, const InputNames& names,
                 const std::vector<uint32_t>& candidates)
    : matrix_(matrix),
      forest_(forest),
      names_(names),
      candidates_(candidates),
      target_(builtin_target(matrix.dataset->setup.kernels, matrix.dataset->setup.device)) {
  for (const uint32_t config : candidates)
    traits_.push_back(traits_of(matrix.text_of(config), matrix.context(), matrix.dataset->fields, names));
  if (!forest.empty()) return;
  for (const EfficiencyRow& row : matrix.rows) coordinates_.push_back(coordinates_of(row.problem()));
}

std::vector<Guesser::Cell> Guesser::cells_of(const EfficiencyRow& row) const {
  throw_if_interrupted();
  std::vector<Cell> cells(candidates_.size());
  std::vector<size_t> unknown;
  for (size_t index = 0; index < candidates_.size(); ++index) {
    if (const auto measured = row.of(candidates_[index])) {
      cells[index].efficiency = *measured;
    } else if (!target_ || !why_inapplicable(*target_, row.problem(), matrix_.text_of(candidates_[index]))) {
      unknown.push_back(index);
    }
  }
  if (unknown.empty()) return cells;
  const std::vector<double> guesses =
      forest_.empty() ? as_on_near_shapes(row, unknown) : predicted(row, unknown);
  for (size_t index = 0; index < unknown.size(); ++index) cells[unknown[index]] = {guesses[index], true};
  return cells;
}

// The trees seldom saw a config far slower than a space's, so the family's estimate caps their guess, and for
// a very slow config replaces it.
std::vector<double> Guesser::predicted(const EfficiencyRow& row, const std::vector<size_t>& unknown) const {
  constexpr double kEstimateError = 1.1;
  constexpr double kVerySlow = 1.5;
  const ProblemFeatures features(matrix_.dataset->setup, row.problem(), names_);
  std::vector<double> guesses;
  std::vector<size_t> scored;
  std::vector<Features> examples;
  for (const size_t index : unknown) {
    const std::string& text = matrix_.text_of(candidates_[index]);
    const double slowness = features.estimated_slowness(text).value_or(1);
    if (slowness < kVerySlow) {
      scored.push_back(guesses.size());
      examples.push_back(features.with(text, traits_[index]));
    }
    guesses.push_back((slowness < kVerySlow ? kEstimateError : 1) / slowness);
  }
  const std::vector<int32_t> scores = scores_of(forest_, examples);
  for (size_t index = 0; index < scored.size(); ++index) {
    double& guess = guesses[scored[index]];
    guess = std::min(guess, std::cbrt(std::clamp(scores[index] / kScoreUnit, 0.0, 1.0)));
  }
  return guesses;
}

std::vector<double> Guesser::as_on_near_shapes(const EfficiencyRow& row,
                                               const std::vector<size_t>& unknown) const {
  std::vector<std::pair<double, const EfficiencyRow*>> nearest;
  const DistanceFrom distance(row.problem());
  nearest.reserve(matrix_.rows.size());
  for (size_t index = 0; index < matrix_.rows.size(); ++index)
    nearest.emplace_back(distance.to(coordinates_[index]), &matrix_.rows[index]);
  std::ranges::sort(nearest);
  std::vector<double> guesses;
  for (const size_t index : unknown) {
    const uint32_t config = candidates_[index];
    guesses.push_back(*std::ranges::find_if(nearest, [&](const auto& each) {
                         return each.second->of(config).has_value();
                       })->second->of(config));
  }
  return guesses;
}

}  // namespace tiletune
