#include "db/train/list_choice.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "db/train/make_ranker.hpp"
#include "schemas/ops/gemm.hpp"

namespace tiletune::testing {
namespace {

using Indices = std::vector<size_t>;
using Efficiencies = std::vector<double>;

Indices choose(const std::vector<Efficiencies>& configs, const std::vector<double>& weights,
               const Indices& running_any = {}) {
  std::vector<Contender> contenders(configs.size());
  for (size_t index = 0; index < configs.size(); ++index) {
    for (const double efficiency : configs[index]) contenders[index].losses.push_back(loss_of(efficiency));
  }
  for (const size_t index : running_any) contenders[index].runs_any_problem = true;
  Indices all(configs.size());
  std::iota(all.begin(), all.end(), 0);
  return ListChoice(contenders, weights).choose(all);
}

const std::vector<Efficiencies> kSpecialistsAndACompromise{
    {1, .5, .5, .5}, {.5, 1, .5, .5}, {.5, .5, 1, .5}, {.5, .5, .5, 1}, {.8, .8, .8, .8}};

TEST(ListChoice, TheFirstFourAreTheBestAsASet) {
  EXPECT_EQ(choose(kSpecialistsAndACompromise, {4, 3, 2, 1}).size(), 4);
  EXPECT_EQ(choose(kSpecialistsAndACompromise, {1, 2, 3, 4}), (Indices{3, 2, 1, 0}));
}

TEST(ListChoice, OneOfTheFirstFourRunsAnyProblem) {
  EXPECT_EQ(choose(kSpecialistsAndACompromise, {4, 3, 2, 1}, {4}), (Indices{4, 0, 1, 2, 3}));
}

TEST(ListChoice, TheEntryThatRunsAnyProblemTakesOverAnothersJob) {
  // The last two run any problem. One is a little better alone, and the other can stand in for the first.
  const std::vector<Efficiencies> configs{{1, .5, .5, .5, .5}, {.5, 1, .5, .5, .5},  {.5, .5, 1, .5, .5},
                                          {.5, .5, .5, 1, .5}, {.1, .1, .1, .1, .6}, {.95, .1, .1, .1, .1}};
  Indices first = choose(configs, {4, 3, 2, 1, 1}, {4, 5});
  first.resize(4);
  std::ranges::sort(first);
  EXPECT_EQ(first, (Indices{1, 2, 3, 5}));
}

TEST(ListChoice, WeightsDecideTheOrderAndNoProblemIsLeftOut) {
  const std::vector<Efficiencies> configs{{1, 1, .5}, {.5, .5, 1}};
  EXPECT_EQ(choose(configs, {1, 1, 1}), (Indices{0, 1}));
  EXPECT_EQ(choose(configs, {1, 1, 3}), (Indices{1, 0}));
  EXPECT_EQ(choose(configs, {0, 0, 1e15}), (Indices{1, 0}));
  EXPECT_EQ(choose(configs, {0, 0, 0}), (Indices{0, 1}));
}

// Config 0 is timed everywhere. Config 1 is timed on the first problem alone, where it wins by `lead`.
Ranker ranker_with_a_guess(double lead, size_t problems, double first_weight = 1) {
  Dataset dataset{.setup = {.kernels = "mine"}, .op = gemm_op(), .configs = {{"v1:0"}, {"v1:1"}}};
  for (size_t m = 1; m <= problems; ++m) {
    dataset.problems.push_back({parse_problem("-t f16 -g 1 -n 8 -k 8 -m " + std::to_string(m)),
                                true,
                                {{.config = 0, .nanoseconds = 100 * lead}}});
  }
  MeasuredProblem& first = dataset.problems.front();
  first.results.insert(first.results.begin(), {.config = 1, .nanoseconds = 100});
  first.weight = first_weight;
  return make_ranker(efficiency_matrix(dataset, {DataType::f16}), {});
}

TEST(ListChoice, AGuessIsListedOnlyIfItPromisesMuchAndIsTimedIfItPromisesAnything) {
  const auto counts = [](const Ranker& ranker) { return std::pair(ranker.list_size, ranker.untimed.size()); };
  using Counts = std::pair<size_t, size_t>;
  EXPECT_EQ(counts(ranker_with_a_guess(1.005, 10)), Counts(1, 0));
  EXPECT_EQ(counts(ranker_with_a_guess(1.05, 10)), Counts(1, 1));
  EXPECT_EQ(counts(ranker_with_a_guess(1.5, 10)), Counts(2, 1));
  EXPECT_EQ(parse_ranker(ranker_text(ranker_with_a_guess(1.5, 10))).untimed,
            std::vector<std::string>{"v1:1"});
}

TEST(ListChoice, AHeavyProblemIsAmongThoseSampled) {
  EXPECT_EQ(ranker_with_a_guess(1.5, 4100, 1e6).configs.front().text, "v1:1");
}

}  // namespace
}  // namespace tiletune::testing
