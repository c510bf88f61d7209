// What the database shows after several sweeps of one problem, on a device whose speed changes.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "db/store/speeds.hpp"
#include "tests/db/store/sample_data.hpp"
#include "tests/server/sweep/fake_device.hpp"

namespace tiletune::sweep::testing {
namespace {

using tiletune::testing::on_build;
using tiletune::testing::sweep_origin;

enum class Visit { quick, cross, remeasure_quick, remeasure_all };

class StoredTimes : public tiletune::testing::WithStore {
 protected:
  ProblemResults stored() { return store.results(on_build("one"), problem); }

  void visit(FakeDevice& device, Visit kind) {
    device.job.problem = problem;
    device.job.stored = stored();
    device.job.sweep_began = INT64_MAX;
    device.job.is_cross_pass = kind == Visit::cross;
    device.options.remeasure = kind == Visit::remeasure_quick || kind == Visit::remeasure_all;
    device.options.space = kind == Visit::remeasure_all ? Space::full : Space::quick;
    const TaskOutcome outcome = device.sweep();
    add(on_build("one"), sweep_origin("s" + std::to_string(++sweeps)), device.rows);
    // An earlier winner that got no new time keeps its place if it is faster.
    const std::string answer = stored().configs.front().perfconfig;
    EXPECT_TRUE(answer == outcome.perfconfig ||
                std::ranges::count(device.rows, answer, &Measurement::perfconfig) == 0);
  }

  double uniform(double low, double high) { return std::uniform_real_distribution(low, high)(random); }

  // The speed differs from the last sweep's, and now and then changes within this one.
  void unsettle(FakeDevice& device, double noise) {
    device.random.seed(random());
    device.noise_per_ask = device.noise_per_sample = noise;
    device.tamper = [this, level = uniform(0.9, 1.1)](const std::string&, Reading& reading) mutable {
      if (uniform(0, 1) < 0.03) level *= uniform(0.93, 1.1);
      for (double& time : reading.nanoseconds) time *= level;
    };
  }

  Problem problem = tiletune::testing::gemm(1);
  int sweeps = 0;
  std::mt19937_64 random{1};  // NOLINT(bugprone-random-generator-seed)
};

TEST_F(StoredTimes, NeverPutTheWinnerMoreThanATieBehind) {
  constexpr int kProblems = 120;
  int slower_cold = 0;
  for (int number = 1; number <= kProblems; ++number) {
    problem = tiletune::testing::gemm(number);
    const bool sustains = number % 3 == 0;
    std::vector<double> times(30);
    for (double& time : times)
      time = (number % 2 == 0 ? 5e5 : 1e4) * uniform(1, number % 5 == 0 ? 1.04 : 1.3);
    for (int round = 0; round < 4; ++round) {
      FakeDevice device(times);
      device.job.warn = [](const std::string&) {};
      for (const std::string& config : device.job.space) {
        if (sustains) device.loaded_times[config] = device.times[config] * uniform(1, 1.2);
        if (uniform(0, 1) < 0.3) device.job.suggested.push_back(config);
      }
      unsettle(device, 0.01 * (number % 4));
      SCOPED_TRACE(fmt::format("problem {}, sweep {}", number, round));
      visit(device, round == 0 ? Visit::quick : static_cast<Visit>(random() % 4));

      const ProblemResults results = stored();
      ASSERT_LE(std::ranges::max(speeds_over_winner(results)), kWidestTie + 1e-12);
      const double lowest = *std::ranges::min(results.configs, {}, &ConfigResult::nanoseconds).nanoseconds;
      const bool is_slower_cold = *results.configs.front().nanoseconds > lowest * (kWidestTie + 1e-12);
      ASSERT_TRUE(!is_slower_cold || results.configs.front().nanoseconds_under_load);
      slower_cold += is_slower_cold ? 1 : 0;
    }
  }
  EXPECT_GT(slower_cold, 0);
}

TEST_F(StoredTimes, AreMediansOfTheRacesUnlessThoseContradictTheWinner) {
  const auto remeasured = [&](const std::vector<double>& times) {
    FakeDevice device(times);
    visit(device, Visit::remeasure_all);
    std::map<std::string, double> shown;
    for (const ConfigResult& result : stored().configs) shown[result.perfconfig] = *result.nanoseconds;
    return std::pair(shown["v1:0"], shown["v1:1"]);
  };
  EXPECT_EQ(remeasured({100, 200}), std::pair(100.0, 200.0));
  EXPECT_EQ(remeasured({120, 220}), std::pair(110.0, 210.0));
  EXPECT_EQ(remeasured({300, 250}), std::pair(300.0, 250.0));
  EXPECT_EQ(remeasured({320, 270}), std::pair(310.0, 260.0));
}

TEST_F(StoredTimes, UnderLoadComeOnlyFromTheRaceThatChoseTheWinner) {
  const auto under_load_after = [&](const std::vector<double>& cold, double loaded, bool sustain) {
    FakeDevice device(cold);
    for (const std::string& config : device.job.space) device.loaded_times[config] = loaded;
    device.options.sustain = sustain;
    visit(device, Visit::remeasure_all);
    std::vector<double> shown;
    for (const ConfigResult& result : stored().configs)
      shown.push_back(result.nanoseconds_under_load.value_or(0));
    return shown;
  };
  EXPECT_EQ(under_load_after({5e5, 5.1e5, 5.2e5}, 6e5, true), (std::vector{6e5, 6e5, 6e5}));
  EXPECT_EQ(under_load_after({5e5, 5.1e5, 9e5}, 7e5, true), (std::vector{7e5, 7e5, 0.0}));
  EXPECT_EQ(under_load_after({5e5, 5.1e5, 9e5}, 8e5, false), (std::vector{0.0, 0.0, 0.0}));
}

TEST(Speeds, AreUnderLoadForEntrantsAndColdForOthersWhoStayBehindThoseThatBeatThem) {
  const std::vector<ConfigTimes> times{{100, 120}, {95, 150}, {104, 125}, {110, 0}, {200, 0}, {94, 0}, {}};
  EXPECT_EQ(speeds_over_winner(times), (std::vector{1.0, 0.8, 0.96, 0.8, 0.5, 0.8 * 95 / 94, 0.0}));
  // The winner of that race may not be offered.
  const std::vector<ConfigTimes> without_winner{{100, 0}, {125, 130}};
  EXPECT_EQ(speeds_over_winner(without_winner), (std::vector{1.0, 0.8}));
}

}  // namespace
}  // namespace tiletune::sweep::testing
