#include "db/train/make_ranker.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include "db/select/select.hpp"
#include "db/train/contest.hpp"
#include "kernels/space/automatic.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {
namespace {

constexpr size_t kMostCandidates = 192;
constexpr size_t kMostTimedContenders = 384;
constexpr size_t kEntriesToVary = 12;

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

ConfigTexts hoped_list(const Contest& contest) {
  return contest.texts_of(contest.choice(kTrustToTime).choose(contest.all()));
}

// Configs that no sweep would time by itself. Only a model can judge them.
void enter_inventions(Contest& contest, Op op) {
  ConfigTexts forms;
  for (const std::string& entry : hoped_list(contest))
    std::ranges::move(automatic_forms(entry, op), std::back_inserter(forms));
  contest.enter(forms);
  ConfigTexts first = hoped_list(contest);
  first.resize(std::min(first.size(), kEntriesToVary));
  contest.enter(neighbours_of(first, contest.configs(), op));
}

struct ChosenList {
  ConfigTexts entries;
  ConfigTexts untimed;
  std::set<std::string> timed;
};

ChosenList choose_list(const Contest& contest) {
  const ConfigTexts& configs = contest.configs();
  const std::vector<size_t> timed = contest.timed_everywhere();
  ChosenList list;
  for (const size_t index : timed) list.timed.insert(configs[index]);

  const ListChoice wary = contest.choice(kTrustToList);
  std::vector<size_t> served = wary.choose(timed);
  if (timed.size() < configs.size()) {
    const ListChoice hopeful = contest.choice(kTrustToTime);
    const auto time_entries_of = [&](const std::vector<size_t>& entries) {
      for (const size_t index : std::span(entries).first(std::min(entries.size(), kDefaultListSize))) {
        if (!list.timed.contains(configs[index]) && std::ranges::count(list.untimed, configs[index]) == 0)
          list.untimed.push_back(configs[index]);
      }
    };
    if (const auto hoped = hopeful.choose(contest.all()); hopeful.shortfall(served, hoped) > kWorthTiming)
      time_entries_of(hoped);
    const auto guessed = wary.choose(contest.that_have_worked());
    if (wary.shortfall(served, guessed) > kWorthGuessing) served = guessed;
    time_entries_of(served);
  }
  list.entries = contest.texts_of(served);
  return list;
}

ConfigTexts plain_list(const Contest& contest, Op op) {
  std::vector<size_t> allowed = contest.that_have_worked();
  std::erase_if(allowed, [&](size_t index) { return is_automatic(contest.configs()[index], op); });
  return contest.texts_of(contest.choice(kTrustToList).choose(allowed));
}

TypeGroup measured_types(const EfficiencyMatrix& matrix, const ConfigIndex& index,
                         const std::string& config) {
  TypeGroup types = matrix.types;
  std::erase_if(types, [&](DataType type) {
    return std::ranges::none_of(matrix.rows, [&](const EfficiencyRow& row) {
      return input_type(row.problem()) == type && index.efficiency_on(row, config) > 0;
    });
  });
  return types;
}

}  // namespace

Ranker make_ranker(const EfficiencyMatrix& matrix, Forest forest, bool with_plain_list) {
  const Dataset& dataset = *matrix.dataset;
  const std::set<std::string> wrong = wrong_configs_in(dataset);
  ConfigTexts candidates = specialists(matrix, wrong, most_contenders(matrix));
  const InputNames names = input_names_of(matrix);
  const bool invents = !forest.empty() && builtin_target(dataset.setup.kernels, dataset.setup.device);

  Contest contest(matrix, forest, names, wrong);
  ConfigTexts contenders = candidates;
  std::ranges::move(all_rounders(matrix, [&](const std::string& config) { return contest.runs_any(config); }),
                    std::back_inserter(contenders));
  if (ConfigTexts timed = timed_everywhere(matrix, contest.listed().rows, invents);
      timed.size() <= kMostTimedContenders)
    std::ranges::move(timed, std::back_inserter(contenders));
  contest.enter(contenders);
  if (invents) enter_inventions(contest, dataset.op);
  ChosenList list = choose_list(contest);

  Ranker ranker{.setup = dataset.setup,
                .op = dataset.op,
                .types = matrix.types,
                .fields = dataset.fields,
                .inputs = names,
                .list_size = list.entries.size(),
                .untimed = std::move(list.untimed)};
  const auto settles = [&](const std::string& config) { return is_automatic(config, dataset.op); };
  if (with_plain_list && invents && std::ranges::any_of(list.entries, settles))
    ranker.plain_list = plain_list(contest, dataset.op);
  candidates.resize(std::min(candidates.size(), kMostCandidates));
  for (const std::string& config : candidates) {
    if (std::ranges::count(list.entries, config) == 0) list.entries.push_back(config);
  }
  const ConfigIndex index(dataset);
  for (const std::string& config : list.entries)
    ranker.configs.push_back({config, measured_types(matrix, index, config),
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
