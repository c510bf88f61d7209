#include "db/train/make_ranker.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "base/interruption.hpp"
#include "db/select/select.hpp"
#include "db/train/guesses.hpp"
#include "db/train/list_choice.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {
namespace {

constexpr size_t kMostCandidates = 192;
constexpr size_t kMostTimedContenders = 384;
constexpr size_t kMostListedProblems = 4000;
constexpr float kNearlyBest = 0.97F;

// A list of configs that were timed everywhere is served unless guesses promise this much more.
constexpr double kWorthGuessing = 0.01;
constexpr double kWorthTiming = 0.002;
// A guess counts for less than a measurement, or the list would be made of lucky guesses. A config that is
// only to be timed needs less caution.
constexpr double kTrustToList = 0.95;
constexpr double kTrustToTime = 0.99;

// Each is guessed on every problem, which takes most of the time.
size_t most_contenders(const EfficiencyMatrix& matrix) {
  return std::clamp<size_t>(1'500'000 / std::max<size_t>(1, matrix.rows.size()), kMostCandidates, 2048);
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
  while (!served.empty() && chosen.size() < most_contenders(matrix)) {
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
  const std::optional<Target> target =
      builtin_target(matrix.dataset->setup.kernels, matrix.dataset->setup.device);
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

// The configs that are good on many problems, which need not be nearly the best on any. Some of them run any
// problem.
std::vector<uint32_t> all_rounders(const EfficiencyMatrix& matrix,
                                   const std::function<bool(uint32_t)>& runs_any) {
  constexpr size_t kMost = 192;
  constexpr int kUniversal = 16;
  std::map<uint32_t, int64_t> merits;
  for (const EfficiencyRow& row : matrix.rows) {
    for (const Efficiency& cell : row.cells) {
      if (cell.value > 0) merits[cell.config] += std::lround(std::pow(cell.value, 8) * 1000);
    }
  }
  std::vector<uint32_t> configs;
  configs.reserve(merits.size());
  for (const auto& [config, merit] : merits) configs.push_back(config);
  std::ranges::stable_sort(configs, std::greater(), [&](uint32_t config) { return merits[config]; });
  std::vector<uint32_t> best;
  int universal = 0;
  for (const uint32_t config : configs) {
    const bool is_wanted_universal = universal < kUniversal && runs_any(config);
    universal += int{is_wanted_universal};
    if (is_wanted_universal || best.size() < kMost) best.push_back(config);
  }
  return best;
}

// For each listed problem, a cell for each contender.
using Cells = std::vector<std::vector<Guesser::Cell>>;

ListChoice choice_among(std::vector<Contender> contenders, const Cells& cells, const ListedProblems& listed,
                        double trust) {
  for (const auto& row : cells) {
    for (size_t index = 0; index < row.size(); ++index)
      contenders[index].losses.push_back(loss_of(row[index].efficiency * (row[index].is_guess ? trust : 1)));
  }
  return {std::move(contenders), listed.weights};
}

struct ChosenList {
  std::vector<uint32_t> entries;
  std::vector<uint32_t> untimed;
  std::set<uint32_t> timed;
};

ChosenList choose_list(const EfficiencyMatrix& matrix, std::vector<uint32_t> configs,
                       const std::vector<bool>& wrong, const Forest& forest, const InputNames& names) {
  const std::optional<Target> target =
      builtin_target(matrix.dataset->setup.kernels, matrix.dataset->setup.device);
  const std::vector<Problem> extremes =
      target ? extreme_problems(matrix.dataset->op, matrix.types.front()) : std::vector<Problem>();
  const auto runs_any = [&](uint32_t config) {
    return target && runs_problems(*target, extremes, matrix.text_of(config));
  };
  const ListedProblems listed = listed_problems(matrix);
  ChosenList list{.timed = timed_everywhere(matrix, listed)};
  std::vector<uint32_t> further = all_rounders(matrix, runs_any);
  if (list.timed.size() <= kMostTimedContenders)
    further.insert(further.end(), list.timed.begin(), list.timed.end());
  for (const uint32_t config : further) {
    if (!wrong[config] && std::ranges::count(configs, config) == 0) configs.push_back(config);
  }

  std::vector<Contender> contenders;
  std::vector<size_t> all;
  std::vector<size_t> timed;
  for (const uint32_t config : configs) {
    if (list.timed.contains(config)) timed.push_back(all.size());
    all.push_back(all.size());
    contenders.push_back({.runs_any_problem = runs_any(config)});
  }
  const Guesser guesser(matrix, forest, names, configs);
  Cells cells;
  for (const EfficiencyRow* row : listed.rows) cells.push_back(guesser.cells_of(*row));

  const ListChoice wary = choice_among(contenders, cells, listed, kTrustToList);
  std::vector<size_t> served = wary.choose(timed);
  if (timed.size() < all.size()) {
    const ListChoice hopeful = choice_among(contenders, cells, listed, kTrustToTime);
    const auto time_entries_of = [&](const std::vector<size_t>& entries) {
      for (const size_t index : std::span(entries).first(std::min(entries.size(), kDefaultListSize))) {
        if (!list.timed.contains(configs[index]) && std::ranges::count(list.untimed, configs[index]) == 0)
          list.untimed.push_back(configs[index]);
      }
    };
    if (const auto hoped = hopeful.choose(all); hopeful.shortfall(served, hoped) > kWorthTiming)
      time_entries_of(hoped);
    if (const auto guessed = wary.choose(all); wary.shortfall(served, guessed) > kWorthGuessing)
      served = guessed;
    time_entries_of(served);
  }
  for (const size_t index : served) list.entries.push_back(configs[index]);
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
    ranker.configs.push_back({matrix.text_of(config), measured_types(matrix, config),
                              ranker.configs.size() < ranker.list_size && list.timed.contains(config)});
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
