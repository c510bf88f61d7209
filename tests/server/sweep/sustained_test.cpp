#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "tests/server/sweep/fake_device.hpp"

namespace tiletune::sweep::testing {
namespace {

// Times are in microseconds: cold, and under load.
struct LoadedDevice : FakeDevice {
  explicit LoadedDevice(const std::vector<std::pair<double, double>>& configs) : FakeDevice({}) {
    for (const auto& [cold, loaded] : configs) {
      add("v1:" + std::to_string(job.space.size()), cold * 1e3);
      loaded_times[job.space.back()] = loaded * 1e3;
    }
    job.warn = [this](const std::string& warning) { warnings.push_back(warning); };
  }

  const Measurement& last_row(const std::string& config) const {
    return *std::ranges::find(rows.rbegin(), rows.rend(), config, &Measurement::perfconfig);
  }

  std::vector<std::string> warnings;
};

const std::vector<std::pair<double, double>> kUpset{{500, 660}, {525, 600}, {540, 630}, {580, 590}};

TEST(SustainedRace, ChoosesAmongTheColdLeaders) {
  LoadedDevice device(kUpset);
  const TaskOutcome outcome = device.sweep();
  EXPECT_EQ(outcome.perfconfig, "v1:1");
  EXPECT_EQ(device.rows.back().role, Role::winner);
  EXPECT_EQ(device.rows.back().perfconfig, "v1:1");
  EXPECT_EQ(std::ranges::count(device.rows, Role::winner, &Measurement::role), 1);
}

TEST(SustainedRace, StoresColdTimesBesideThoseUnderLoad) {
  LoadedDevice device(kUpset);
  const TaskOutcome outcome = device.sweep();
  EXPECT_EQ(outcome.nanoseconds, 525e3);
  EXPECT_EQ(device.last_row("v1:1").nanoseconds, 525e3);
  EXPECT_EQ(device.last_row("v1:0").nanoseconds, 500e3);
  EXPECT_EQ(device.last_row("v1:2").nanoseconds, 540e3);
  EXPECT_EQ(device.last_row("v1:3").nanoseconds, 580e3);
  EXPECT_EQ(outcome.default_nanoseconds, device.last_row("v1:0").nanoseconds);
  EXPECT_EQ(device.last_row("v1:1").nanoseconds_under_load, 600e3);
  EXPECT_EQ(device.last_row("v1:0").nanoseconds_under_load, 660e3);
  EXPECT_EQ(device.last_row("v1:3").nanoseconds_under_load, std::nullopt);
  EXPECT_EQ(device.last_row("v1:1").reason, "it won under load, at 600.0 us");
  EXPECT_EQ(device.last_row("v1:0").reason, "under load it took 660.0 us against the winner's 600.0");
  EXPECT_EQ(device.last_row("v1:3").reason, "");
}

TEST(SustainedRace, LeavesEveryTimeAsMeasuredColdAndTakesAboutASecond) {
  for (int seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const double scale = std::exp(std::uniform_real_distribution(std::log(100.0), std::log(15e3))(random));
    std::uniform_real_distribution<double> factor(1, 1.2);
    std::vector<std::pair<double, double>> configs(30);
    for (auto& [cold, loaded] : configs) {
      cold = scale * factor(random);
      loaded = cold * factor(random);
    }
    LoadedDevice device(configs);
    device.noise_per_ask = seed % 2 * 0.002;
    device.sweep();
    for (const Measurement& row : device.rows)
      EXPECT_NEAR(row.nanoseconds.value_or(0) / device.times.at(row.perfconfig), 1, 0.02)
          << seed << row.perfconfig;
    EXPECT_GT(device.under_load, Seconds(0.3)) << seed;
    EXPECT_LT(device.under_load, Seconds(1.75)) << seed;
  }
}

TEST(SustainedRace, FindsAFivePercentGainInNoiseAndGivesTiesToTheColdWinner) {
  int upsets = 0;
  int ties = 0;
  for (int seed = 0; seed < 100; ++seed) {
    LoadedDevice upset({{500, 630}, {510, 635}, {515, 640}, {520, 600}});
    LoadedDevice tie({{530, 600}, {500, 600}, {520, 600}});
    for (LoadedDevice* device : {&upset, &tie}) {
      device->random.seed(seed);
      device->noise_per_ask = device->noise_per_sample = 0.007;
    }
    upsets += upset.sweep().perfconfig == "v1:3" ? 1 : 0;
    ties += tie.sweep().perfconfig == "v1:1" ? 1 : 0;
  }
  EXPECT_GE(upsets, 99);
  EXPECT_GE(ties, 95);
}

// As an H100 does: it overshoots when it reaches its power limit, and then slows down once a second.
TEST(SustainedRace, IsNotSwayedByWavesOfThrottling) {
  for (const size_t entrants : {2, 3, 5, 8}) {
    for (size_t best = 0; best < entrants; ++best) {
      for (int phase = 0; phase < 10; ++phase) {
        std::vector<std::pair<double, double>> configs(entrants);
        for (size_t i = 0; i < entrants; ++i) configs[i] = {500 + 5 * i, i == best ? 580 : 600};
        LoadedDevice device(configs);
        device.tamper = [&](const std::string&, Reading& reading) {
          const double now = device.under_load.count();
          if (now == 0 || device.rested > Seconds(0)) return;
          const bool is_wave = std::fmod(now + phase / 10.0, 1) < 0.3;
          for (double& time : reading.nanoseconds) time *= is_wave ? 1.2 : (now < 0.2 ? 1.06 : 1);
        };
        EXPECT_EQ(device.sweep().perfconfig, "v1:" + std::to_string(best)) << entrants << ", " << phase;
      }
    }
  }
}

TEST(SustainedRace, IsNotHeldWhereItCannotOrNeedNotBe) {
  LoadedDevice unable(kUpset);
  unable.loaded_times.clear();
  LoadedDevice unwanted(kUpset);
  unwanted.options.sustain = false;
  LoadedDevice brief({{50, 66}, {52, 60}});
  LoadedDevice lengthy({{50e3, 66e3}, {52e3, 60e3}});
  LoadedDevice unrivalled({{500, 660}, {600, 610}});
  for (LoadedDevice* device : {&unable, &unwanted, &brief, &lengthy, &unrivalled}) {
    EXPECT_EQ(device->sweep().perfconfig, "v1:0");
    EXPECT_EQ(device->under_load + device->rested, Seconds(0));
  }
}

TEST(SustainedRace, IsNoDisturbanceAndLeavesTheDeviceCool) {
  LoadedDevice cold(kUpset);
  cold.loaded_times.clear();
  cold.sweep();
  LoadedDevice device(kUpset);
  device.sweep();
  // Six rounds of three laps, and a check after each of the rests of 50, 100 and 200 ms.
  EXPECT_EQ(device.asked.size(), cold.asked.size() + 18 + 3);
  EXPECT_EQ(device.rows.size(), cold.rows.size());
  EXPECT_FALSE(device.is_throttled());
  EXPECT_TRUE(device.warnings.empty());
}

TEST(SustainedRace, WarnsOfADeviceThatStaysSlow) {
  LoadedDevice device(kUpset);
  device.cooling = Seconds(60);
  device.throttled_slowness = 1.05;  // Too little for the next problem's yardstick to notice.
  const TaskOutcome outcome = device.sweep();
  EXPECT_EQ(outcome.nanoseconds, 525e3);
  EXPECT_LT(device.rested, Seconds(4));
  ASSERT_EQ(device.warnings.size(), 1);
  EXPECT_TRUE(device.warnings[0].starts_with("a device stayed slow"));
}

TEST(SustainedRace, PassesOverConfigsThatFailUnderLoadOrAfterIt) {
  const auto winner_without = [](const std::vector<std::string>& failing, bool only_after) {
    LoadedDevice device(kUpset);
    device.tamper = [&](const std::string& config, Reading& reading) {
      if (std::ranges::count(failing, config) > 0 &&
          (only_after ? device.rested : device.under_load) > Seconds(0))
        reading.status = Status::failed;
    };
    const TaskOutcome outcome = device.sweep();
    for (const std::string& config : failing) EXPECT_EQ(device.last_row(config).status, Status::failed);
    EXPECT_EQ(outcome.nanoseconds, device.times.at(outcome.perfconfig));
    return outcome.perfconfig;
  };
  EXPECT_EQ(winner_without({"v1:1"}, false), "v1:2");
  EXPECT_EQ(winner_without({"v1:0"}, false), "v1:1");
  EXPECT_THROW(winner_without({"v1:0", "v1:1", "v1:2"}, false), DeviceFault);
  EXPECT_EQ(winner_without({"v1:1"}, true), "v1:2");
}

TEST(SustainedRace, AlsoDecidesARecheckWhichComparesColdTimes) {
  LoadedDevice device(kUpset);
  device.options.stale = true;
  device.job.earlier = {.configs = {{.perfconfig = "v1:1", .role = Role::winner, .nanoseconds = 525e3},
                                    {.perfconfig = "v1:0", .role = Role::finalist, .nanoseconds = 500e3}},
                        .published = true};
  const TaskOutcome outcome = device.sweep();
  EXPECT_EQ(outcome.how, "rechecked");
  EXPECT_EQ(outcome.perfconfig, "v1:1");
}

}  // namespace
}  // namespace tiletune::sweep::testing
