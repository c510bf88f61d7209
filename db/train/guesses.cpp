#include "db/train/guesses.hpp"

#include <algorithm>
#include <cmath>

#include "base/interruption.hpp"
#include "kernels/space/automatic.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {

Guesser::Guesser(const EfficiencyMatrix& matrix, const Forest& forest, const InputNames& names)
    : matrix_(matrix),
      forest_(forest),
      names_(names),
      index_(*matrix.dataset),
      target_(builtin_target(matrix.dataset->setup.kernels, matrix.dataset->setup.device)) {
  if (!forest.empty()) return;
  for (const EfficiencyRow& row : matrix.rows) coordinates_.push_back(coordinates_of(row.problem()));
}

const ConfigTraits& Guesser::traits(const std::string& perfconfig) {
  const auto [entry, is_new] = traits_.try_emplace(perfconfig);
  if (is_new) entry->second = traits_of(perfconfig, matrix_.context(), matrix_.dataset->fields, names_);
  return entry->second;
}

std::vector<Guesser::Cell> Guesser::cells_of(const EfficiencyRow& row,
                                             std::span<const std::string> candidates) {
  throw_if_interrupted();
  std::vector<Cell> cells(candidates.size());
  std::vector<std::string> unknown;
  for (size_t index = 0; index < candidates.size(); ++index) {
    const std::string& text = candidates[index];
    if (const auto measured = index_.efficiency_on(row, text)) {
      cells[index].efficiency = *measured;
      continue;
    }
    // Near shapes know an imported automatic config only by its own text.
    std::string judged =
        target_ && !forest_.empty() ? settled_perfconfig(*target_, row.problem(), text) : text;
    if (target_ && why_inapplicable(*target_, row.problem(), judged)) continue;
    cells[index].is_guess = true;
    unknown.push_back(std::move(judged));
  }
  if (unknown.empty()) return cells;
  const std::vector<double> guesses =
      forest_.empty() ? as_on_near_shapes(row, unknown) : predicted(row, unknown);
  auto guess = guesses.begin();
  for (Cell& cell : cells) {
    if (cell.is_guess) cell.efficiency = *guess++;
  }
  return cells;
}

// The trees seldom saw a config far slower than a space's, so the family's estimate caps their guess, and for
// a very slow config replaces it.
std::vector<double> Guesser::predicted(const EfficiencyRow& row, const std::vector<std::string>& unknown) {
  constexpr double kEstimateError = 1.1;
  constexpr double kVerySlow = 1.5;
  const ProblemFeatures features(matrix_.dataset->setup, row.problem(), names_);
  std::vector<double> guesses;
  std::vector<size_t> scored;
  std::vector<Features> examples;
  for (const std::string& text : unknown) {
    const double slowness = features.estimated_slowness(text).value_or(1);
    if (slowness < kVerySlow) {
      scored.push_back(guesses.size());
      examples.push_back(features.with(text, traits(text)));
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
                                               const std::vector<std::string>& unknown) const {
  std::vector<std::pair<double, const EfficiencyRow*>> nearest;
  const DistanceFrom distance(row.problem());
  nearest.reserve(matrix_.rows.size());
  for (size_t index = 0; index < matrix_.rows.size(); ++index)
    nearest.emplace_back(distance.to(coordinates_[index]), &matrix_.rows[index]);
  std::ranges::sort(nearest);
  std::vector<double> guesses;
  for (const uint32_t config : index_.find(unknown)) {
    guesses.push_back(*std::ranges::find_if(nearest, [&](const auto& each) {
                         return each.second->of(config).has_value();
                       })->second->of(config));
  }
  return guesses;
}

}  // namespace tiletune
