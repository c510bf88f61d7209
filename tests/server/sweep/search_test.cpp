#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "server/sweep/search/gaussian_process.hpp"
#include "server/sweep/search/surrogate.hpp"
#include "tests/server/sweep/fake_device.hpp"

namespace tiletune::sweep::testing {
namespace {

// Two families. The first is good almost everywhere. The second is slower on the whole, and holds the best
// config.
void add_two_valleys(FakeDevice& device) {
  for (int family = 0; family < 2; ++family) {
    for (int m = 0; m < 8; ++m) {
      for (int n = 0; n < 8; ++n) {
        for (int k = 0; k < 6; ++k) {
          const double time = family == 0 ? 1000 + 10 * (m + n + k)
                                          : 800 + 150 * (std::abs(m - 6) + std::abs(n - 5) + std::abs(k - 4));
          device.add("v1:" + std::to_string(family) + "," + std::to_string(1 << m) + "," +
                         std::to_string(1 << n) + "," + std::to_string(1 << k),
                     time);
        }
      }
    }
  }
  device.options.space = Space::smart;
}

TEST(Search, LeavesALocalOptimum) {
  for (const bool in_batches : {false, true}) {
    int found = 0;
    for (uint64_t seed = 0; seed < 20; ++seed) {
      FakeDevice device({});
      add_two_valleys(device);
      device.options.seed = seed;
      device.compiles_ahead = in_batches;
      const TaskOutcome outcome = device.sweep();
      found += outcome.nanoseconds == 800 ? 1 : 0;
      EXPECT_LE(outcome.tried, 200);
    }
    EXPECT_GE(found, 17) << (in_batches ? "in batches" : "one by one");
  }
}

TEST(Search, RepeatsWithItsSeed) {
  const auto asked_with = [](uint64_t seed) {
    FakeDevice device({});
    add_two_valleys(device);
    device.options.seed = seed;
    device.sweep();
    return device.asked;
  };
  EXPECT_EQ(asked_with(5), asked_with(5));
  EXPECT_NE(asked_with(5), asked_with(6));
}

TEST(Search, StartsFromWhatDidWellOnSimilarProblems) {
  FakeDevice device({});
  add_two_valleys(device);
  device.job.suggested = {"v1:9,9,9,9", "v1:1,64,32,16"};
  device.options.evals = 2;
  EXPECT_EQ(device.sweep().nanoseconds, 800);
}

// The longest space outgrows the model, and the others have no integers, or not always as many.
TEST(Surrogate, ProposesEveryConfigOnce) {
  std::vector<std::vector<std::string>> spaces{
      {"small", "large", "huge"}, {"v1:1", "v1:1,2,3", "v2:-4,99999999999"}, {}};
  for (int index = 0; index < 400; ++index)
    spaces.back().push_back("v1:" + std::to_string(index % 20) + "," + std::to_string(index / 20));
  for (const std::vector<std::string>& space : spaces) {
    Surrogate surrogate(space, 0);
    std::multiset<size_t> proposed;
    for (std::vector<size_t> batch; !(batch = surrogate.propose(3)).empty();) {
      for (const size_t config : batch) {
        proposed.insert(config);
        surrogate.observe(config, config % 5 == 0 ? std::nullopt : std::optional(1.0 + config % 7));
      }
    }
    EXPECT_EQ(proposed.size(), space.size());
    EXPECT_EQ(std::set(proposed.begin(), proposed.end()).size(), space.size());
  }
}

TEST(ConfigGrid, MatchesFieldsByNameAndGivesWordsNoOrder) {
  const ConfigGrid words({"t=a1,b=64", "b=64,t=a2", "t=a9,b=64", "b=64", "t=a1,b=128"}, users_values);
  for (const size_t other : {1, 2, 3, 4}) EXPECT_FLOAT_EQ(words.distance(0, other), 0.5F) << other;
  EXPECT_FLOAT_EQ(words.distance(1, 4), 1);

  const ConfigGrid listed({"v1:True,0.1", "v1:true,0.25", "v1:True,0.5", "v1:False,0.1"}, users_values);
  EXPECT_FLOAT_EQ(listed.distance(0, 1), 0.5F);
  EXPECT_FLOAT_EQ(listed.distance(0, 2), 1);
  EXPECT_FLOAT_EQ(listed.distance(0, 3), 0.5F);
}

TEST(Surrogate, ProposesTheUntriedConfigsOneStepFromTheBest) {
  const std::vector<std::string> space{"b=64,s=3,t=x",  "b=32,s=3,t=x", "b=16,s=3,t=x", "b=256,s=3,t=x",
                                       "b=128,s=4,t=x", "b=64,s=4,t=x", "b=64,s=5,t=x", "b=64,s=2,t=x",
                                       "b=64,s=3,t=y",  "b=64,s=3,t=z"};
  Surrogate surrogate(space, 0);
  EXPECT_TRUE(surrogate.propose_beside_best(9).empty());
  surrogate.observe(0, 1);
  surrogate.observe(7, 2);
  EXPECT_EQ(surrogate.propose_beside_best(9), (std::vector<size_t>{1, 3, 5, 8, 9}));
  EXPECT_TRUE(surrogate.propose_beside_best(9).empty());
  surrogate.observe(5, 0.5);
  EXPECT_EQ(surrogate.propose_beside_best(9), (std::vector<size_t>{4, 6}));
}

// On a line this process is Markov, so its midpoint has a closed form.
TEST(GaussianProcess, MatchesTheClosedForm) {
  GaussianProcess model(3);
  model.add_point(0, std::vector<float>{0, 1, 2});
  model.add_point(2, std::vector<float>{2, 1, 0});
  const std::vector<float> means = model.means({1.F, 3.F});
  EXPECT_NEAR(means[0], 1, 0.01);
  EXPECT_NEAR(means[1], 2, 0.01);
  EXPECT_NEAR(means[2], 3, 0.01);
  EXPECT_NEAR(model.variances()[1], std::tanh(1.0), 0.01);
  EXPECT_NEAR(model.means({1.F, std::nullopt})[2], 1, 0.01);
}

}  // namespace
}  // namespace tiletune::sweep::testing
