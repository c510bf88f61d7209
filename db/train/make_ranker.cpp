#include "db/train/make_ranker.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/interruption.hpp"
#include "db/select/select.hpp"
#include "kernels/space/space.hpp"
#include "schemas/similarity.hpp"

namespace tiletune {
namespace {

constexpr size_t kMostCandidates = 192;
constexpr size_t kMostListedProblems = 4000;
constexpr float kNearlyBest = 0.97F;

// Minus the logarithm of an efficiency, as an integer so that sums and ties are the same on every machine.
int32_t loss_of(double efficiency) {
  return static_cast<int32_t>(std::lround(-std::log(std::max(efficiency, kLeastEfficiency)) * 10'000));
}

std::vector<bool> found_wrong(const Dataset& dataset) {
  const std::set<std::string> texts = wrong_configs_in(dataset);
  std::vector<bool> wrong(dataset.configs.size());
  for (size_t config = 0; config < wrong.size(); ++config)
    wrong[config] = texts.contains(dataset.configs[config].text);
  return wrong;
}

// Greedily picks configs that are nearly best on some problem. A problem's weight drops with each chosen
// config that serves it, so unusual problems are covered before common ones get a third choice.
std::vector<uint32_t> choose_candidates(const EfficiencyMatrix& matrix) {
  const std::vector<bool> wrong = found_wrong(*matrix.dataset);
  std::map<uint32_t, std::vector<size_t>> served;
  for (size_t row = 0; row < matrix.rows.size(); ++row) {
    float best = 0;
    for (const Efficiency& cell : matrix.rows[row].cells)
      best = std::max(best, wrong[cell.config] ? 0 : cell.value);
    for (const Efficiency& cell : matrix.rows[row].cells) {
      if (!wrong[cell.config] && cell.value > 0 && cell.value >= best * kNearlyBest)
        served[cell.config].push_back(row);
    }
  }
  std::vector<int64_t> votes(matrix.rows.size(), int64_t{1} << 30);
  std::vector<uint32_t> chosen;
  while (!served.empty() && chosen.size() < kMostCandidates) {
    auto best = served.begin();
    int64_t most = 0;
    for (auto each = served.begin(); each != served.end(); ++each) {
      int64_t sum = 0;
      for (const size_t row : each->second) sum += votes[row];
      if (sum > most) std::tie(best, most) = std::pair(each, sum);
    }
    chosen.push_back(best->first);
    for (const size_t row : best->second) votes[row] /= 8;
    served.erase(best);
  }
  return chosen;
}

// Fills in the efficiency of every candidate on a problem.
class Estimator {
 public:
  Estimator(const EfficiencyMatrix& matrix, const Forest& forest, const InputNames& names,
            const std::vector<uint32_t>& candidates)
      : matrix_(matrix),
        forest_(forest),
        names_(names),
        candidates_(candidates),
        setup_(matrix.dataset->setup),
        target_(setup_.kernels == kBuiltinKernels ? target_for(setup_.device) : std::nullopt) {
    for (const uint32_t config : candidates)
      traits_.push_back(traits_of(matrix.text_of(config), matrix.context(), matrix.dataset->fields, names));
    if (!forest.empty()) return;
    for (const EfficiencyRow& row : matrix.rows) coordinates_.push_back(coordinates_of(row.problem()));
  }

  std::vector<int32_t> losses(const EfficiencyRow& row) const {
    throw_if_interrupted();
    // A guess counts for less than a measurement, or the list would be made of lucky guesses.
    constexpr double kGuessDiscount = 0.95;
    std::vector<int32_t> losses(candidates_.size(), loss_of(0));
    std::vector<size_t> unknown;
    for (size_t index = 0; index < candidates_.size(); ++index) {
      if (const auto measured = row.of(candidates_[index])) {
        losses[index] = loss_of(*measured);
      } else if (!target_ ||
                 !why_inapplicable(*target_, row.problem(), matrix_.text_of(candidates_[index]))) {
        unknown.push_back(index);
      }
    }
    if (unknown.empty()) return losses;
    const std::vector<double> guesses =
        forest_.empty() ? as_on_near_shapes(row, unknown) : predicted(row, unknown);
    for (size_t index = 0; index < unknown.size(); ++index)
      losses[unknown[index]] = loss_of(kGuessDiscount * guesses[index]);
    return losses;
  }

 private:
  std::vector<double> predicted(const EfficiencyRow& row, const std::vector<size_t>& unknown) const {
    const ProblemFeatures features(setup_, row.problem(), names_);
    std::vector<Features> examples;
    examples.reserve(unknown.size());
    for (const size_t index : unknown)
      examples.push_back(features.with(matrix_.text_of(candidates_[index]), traits_[index]));
    std::vector<double> guesses;
    const std::vector<int32_t> scores = scores_of(forest_, examples);
    for (size_t index = 0; index < unknown.size(); ++index) {
      // The trees never saw configs far slower than a space's, so cap guesses by the family's estimate.
      constexpr double kEstimateError = 1.1;
      const double slowness =
          features.estimated_slowness(matrix_.text_of(candidates_[unknown[index]])).value_or(1);
      guesses.push_back(
          std::min(std::sqrt(std::clamp(scores[index] / kScoreUnit, 0.0, 1.0)), kEstimateError / slowness));
    }
    return guesses;
  }

  std::vector<double> as_on_near_shapes(const EfficiencyRow& row, const std::vector<size_t>& unknown) const {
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

  const EfficiencyMatrix& matrix_;
  const Forest& forest_;
  const InputNames& names_;
  const std::vector<uint32_t>& candidates_;
  const Setup& setup_;
  std::optional<Target> target_;
  std::vector<ConfigTraits> traits_;
  std::vector<Coordinates> coordinates_;  // Of each row, where there is no forest.
};

// Greedily picks the column that most lowers the total loss, until none does. Returns their indices.
std::vector<size_t> greedy_order(const std::vector<std::vector<int32_t>>& losses, size_t column_count) {
  std::vector<int32_t> remaining(losses.size(), loss_of(0) + 1);
  std::vector<size_t> order;
  while (order.size() < std::min(kLongestList, column_count)) {
    std::vector<int64_t> gains(column_count);
    for (size_t row = 0; row < losses.size(); ++row) {
      if (remaining[row] == 0) continue;
      for (size_t column = 0; column < column_count; ++column)
        gains[column] += std::max(remaining[row] - losses[row][column], 0);
    }
    const auto best = std::ranges::max_element(gains);
    if (*best == 0) break;
    order.push_back(best - gains.begin());
    for (size_t row = 0; row < losses.size(); ++row)
      remaining[row] = std::min(remaining[row], losses[row][order.back()]);
  }
  return order;
}

TypeGroup measured_types(const EfficiencyMatrix& matrix, uint32_t config) {
  TypeGroup types = matrix.types;
  std::erase_if(types, [&](DataType type) {
    return std::ranges::none_of(matrix.rows, [&](const EfficiencyRow& row) {
      return input_type(row.problem()) == type && row.of(config) > 0;
    });
  });
  return types;
}

}  // namespace

Ranker make_ranker(const EfficiencyMatrix& matrix, Forest forest) {
  const std::vector<uint32_t> candidates = choose_candidates(matrix);
  const InputNames names = input_names_of(matrix);
  const Estimator estimator(matrix, forest, names, candidates);
  const size_t count = std::min(matrix.rows.size(), kMostListedProblems);
  std::vector<std::vector<int32_t>> losses;
  losses.reserve(count);
  for (size_t index = 0; index < count; ++index)
    losses.push_back(estimator.losses(matrix.rows[index * matrix.rows.size() / count]));

  std::vector<size_t> order = greedy_order(losses, candidates.size());
  const Dataset& dataset = *matrix.dataset;
  Ranker ranker{.setup = dataset.setup,
                .op = dataset.op,
                .types = matrix.types,
                .fields = dataset.fields,
                .inputs = names,
                .list_size = order.size()};
  for (size_t index = 0; index < candidates.size(); ++index) {
    if (std::ranges::count(order, index) == 0) order.push_back(index);
  }
  for (const size_t index : order)
    ranker.configs.push_back({matrix.text_of(candidates[index]), measured_types(matrix, candidates[index])});
  ranker.forest = std::move(forest);
  return ranker;
}

void add_winners(const EfficiencyMatrix& matrix, Ranker& ranker) {
  for (const EfficiencyRow& row : matrix.rows) {
    const MeasuredConfig& winner = row.measured->results.front();
    ranker.winners.push_back({to_string(row.problem()), matrix.text_of(winner.config), winner.nanoseconds});
  }
  std::ranges::stable_sort(ranker.winners, {}, &RankerWinner::problem);
  const std::set<std::string> wrong = wrong_configs_in(*matrix.dataset);
  ranker.wrong.assign(wrong.begin(), wrong.end());
}

}  // namespace tiletune
