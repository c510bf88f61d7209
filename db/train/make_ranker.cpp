#include "db/train/make_ranker.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "base/interruption.hpp"
#include "db/select/select.hpp"
#include "db/train/list_choice.hpp"
#include "kernels/space/space.hpp"
#include "schemas/similarity.hpp"

namespace tiletune {
namespace {

constexpr size_t kMostCandidates = 192;
constexpr size_t kMostContenders = 384;
constexpr size_t kMostListedProblems = 4000;
constexpr float kNearlyBest = 0.97F;

// A list of configs that were timed everywhere is served unless guesses promise this much more.
constexpr double kWorthGuessing = 0.01;
constexpr double kWorthTiming = 0.001;

std::vector<bool> found_wrong(const Dataset& dataset) {
  const std::set<std::string> texts = wrong_configs_in(dataset);
  std::vector<bool> wrong(dataset.configs.size());
  for (size_t config = 0; config < wrong.size(); ++config)
    wrong[config] = texts.contains(dataset.configs[config].text);
  return wrong;
}

// Greedily picks configs that are nearly best on some problem. A problem's weight drops with each chosen
// config that serves it, so unusual problems are covered before common ones get a third choice.
std::vector<uint32_t> choose_candidates(const EfficiencyMatrix& matrix, const std::vector<bool>& wrong) {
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
  while (!served.empty() && chosen.size() < kMostContenders) {
    throw_if_interrupted();
    auto best = served.begin();
    int64_t most = 0;
    for (auto each = served.begin(); each != served.end(); ++each) {
      int64_t sum = 0;
      for (const size_t row : each->second) sum += votes[row];
      if (sum > most) std::tie(best, most) = std::pair(each, sum);
    }
    chosen.push_back(best->first);
    for (const size_t row : best->second) votes[row] = std::max<int64_t>(1, votes[row] / 8);
    served.erase(best);
  }
  return chosen;
}

std::optional<Target> builtin_target(const Setup& setup) {
  return setup.kernels == kBuiltinKernels ? target_for(setup.device) : std::nullopt;
}

// The problems that choose the list. Of very many, a sample is drawn in proportion to their weights.
struct ListedProblems {
  std::vector<const EfficiencyRow*> rows;
  std::vector<double> weights;
};

ListedProblems listed_problems(const EfficiencyMatrix& matrix) {
  constexpr double kLeastWeight = 1e-9;
  const auto weight_of = [&](const EfficiencyRow& row) { return std::max(row.weight(), kLeastWeight); };
  double total = 0;
  for (const EfficiencyRow& row : matrix.rows) total += weight_of(row);
  const auto draws_up_to = [&](double sum) { return std::floor(sum / total * kMostListedProblems); };
  ListedProblems listed;
  double before = 0;
  for (const EfficiencyRow& row : matrix.rows) {
    const double after = before + weight_of(row);
    const bool samples = matrix.rows.size() > kMostListedProblems;
    const double weight = samples ? draws_up_to(after) - draws_up_to(before) : row.weight();
    before = after;
    if (samples && weight == 0) continue;
    listed.rows.push_back(&row);
    listed.weights.push_back(weight);
  }
  return listed;
}

// The configs that have worked somewhere, and that were timed on every problem to which they apply.
std::set<uint32_t> timed_everywhere(const EfficiencyMatrix& matrix, const ListedProblems& listed) {
  const std::optional<Target> target = builtin_target(matrix.dataset->setup);
  std::set<uint32_t> configs;
  for (const EfficiencyRow* row : listed.rows) {
    for (const Efficiency& cell : row->cells) {
      if (cell.value > 0) configs.insert(cell.config);
    }
  }
  std::erase_if(configs, [&](uint32_t config) {
    return std::ranges::any_of(listed.rows, [&](const EfficiencyRow* row) {
      return !row->of(config) && (!target || runs_problem(*target, row->problem(), matrix.text_of(config)));
    });
  });
  return configs;
}

// The best of the configs that run any problem, which need not be nearly the best anywhere.
std::vector<uint32_t> best_universal(const EfficiencyMatrix& matrix) {
  constexpr size_t kMost = 16;
  const std::optional<Target> target = builtin_target(matrix.dataset->setup);
  if (!target) return {};
  std::map<uint32_t, int64_t> merits;
  for (const EfficiencyRow& row : matrix.rows) {
    for (const Efficiency& cell : row.cells)
      merits[cell.config] += std::lround(std::pow(cell.value, 8) * 1000);
  }
  std::vector<uint32_t> configs;
  for (const auto& [config, merit] : merits) configs.push_back(config);
  std::ranges::stable_sort(configs, std::greater(), [&](uint32_t config) { return merits[config]; });
  const std::vector<Problem> extremes = extreme_problems(matrix.dataset->op, matrix.types.front());
  std::vector<uint32_t> best;
  for (const uint32_t config : configs) {
    if (best.size() == kMost || merits[config] == 0) break;
    if (runs_problems(*target, extremes, matrix.text_of(config))) best.push_back(config);
  }
  return best;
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
        target_(builtin_target(setup_)) {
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

ListChoice choice_among(const std::vector<uint32_t>& configs, const EfficiencyMatrix& matrix,
                        const ListedProblems& listed, const Estimator& estimator) {
  const std::optional<Target> target = builtin_target(matrix.dataset->setup);
  const std::vector<Problem> extremes =
      target ? extreme_problems(matrix.dataset->op, matrix.types.front()) : std::vector<Problem>();
  std::vector<Contender> contenders(configs.size());
  for (size_t index = 0; target && index < configs.size(); ++index)
    contenders[index].runs_any_problem = runs_problems(*target, extremes, matrix.text_of(configs[index]));
  for (const EfficiencyRow* row : listed.rows) {
    const std::vector<Loss> losses = estimator.losses(*row);
    for (size_t index = 0; index < configs.size(); ++index) contenders[index].losses.push_back(losses[index]);
  }
  return {std::move(contenders), listed.weights};
}

struct ChosenList {
  std::vector<uint32_t> entries;
  std::vector<uint32_t> untimed;
};

ChosenList choose_list(const EfficiencyMatrix& matrix, std::vector<uint32_t> configs,
                       const std::vector<bool>& wrong, const Forest& forest, const InputNames& names) {
  const ListedProblems listed = listed_problems(matrix);
  const std::set<uint32_t> timed = timed_everywhere(matrix, listed);
  std::vector<uint32_t> further = best_universal(matrix);
  if (timed.size() <= kMostContenders) further.insert(further.end(), timed.begin(), timed.end());
  for (const uint32_t config : further) {
    if (!wrong[config] && std::ranges::count(configs, config) == 0) configs.push_back(config);
  }

  const ListChoice choice = choice_among(configs, matrix, listed, Estimator(matrix, forest, names, configs));
  const auto is_untimed = [&](size_t index) { return !timed.contains(configs[index]); };
  std::vector<size_t> allowed(configs.size());
  std::iota(allowed.begin(), allowed.end(), 0);
  const std::vector<size_t> guessed = choice.choose(allowed);
  std::vector<size_t> measured = std::erase_if(allowed, is_untimed) > 0 ? choice.choose(allowed) : guessed;
  const double promised = choice.shortfall(measured, guessed);

  ChosenList list;
  for (size_t place = 0; place < std::min(guessed.size(), kDefaultListSize); ++place) {
    if (promised > kWorthTiming && is_untimed(guessed[place]))
      list.untimed.push_back(configs[guessed[place]]);
  }
  if (promised > kWorthGuessing) measured = guessed;
  for (const size_t index : measured) list.entries.push_back(configs[index]);
  return list;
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
  const Dataset& dataset = *matrix.dataset;
  const std::vector<bool> wrong = found_wrong(dataset);
  std::vector<uint32_t> candidates = choose_candidates(matrix, wrong);
  const InputNames names = input_names_of(matrix);
  ChosenList list = choose_list(matrix, candidates, wrong, forest, names);

  Ranker ranker{.setup = dataset.setup,
                .op = dataset.op,
                .types = matrix.types,
                .fields = dataset.fields,
                .inputs = names,
                .list_size = list.entries.size()};
  for (const uint32_t config : list.untimed) ranker.untimed.push_back(matrix.text_of(config));
  candidates.resize(std::min(candidates.size(), kMostCandidates));
  for (const uint32_t config : candidates) {
    if (std::ranges::count(list.entries, config) == 0) list.entries.push_back(config);
  }
  for (const uint32_t config : list.entries)
    ranker.configs.push_back({matrix.text_of(config), measured_types(matrix, config)});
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
