#include "server/sweep/schedule/budget.hpp"

#include <gtest/gtest.h>

#include "tests/server/sweep/fake_device.hpp"

namespace tiletune::sweep::testing {
namespace {

using namespace std::chrono_literals;

SweepTask task_of_weight(double weight) {
  return {.problem = to_string(GemmProblem{}), .outcome = {.baseline = Baseline{weight}}};
}

TEST(Budget, SharesByCostAndGivesWhatIsLeftToSearchesThatWereCutShort) {
  TaskBoard board({task_of_weight(1), task_of_weight(2)}, 1, false);
  Budget budget(board, Clock::now() + 1000h);
  const auto visit = [&](size_t expected, const TaskOutcome& outcome) {
    const size_t index = board.take(0, {}).value().index;
    EXPECT_EQ(index, expected);
    const Budget::Visit planned = budget.begin(index).value();
    budget.end(index, outcome);
    return planned;
  };
  EXPECT_TRUE(visit(1, {.baseline = Baseline{.nanoseconds = 100}}).is_survey);
  EXPECT_TRUE(visit(0, {.baseline = Baseline{.nanoseconds = 600}}).is_survey);
  const TimeLimit first = visit(0, {TaskState::done, std::string(kCutShort)}).limit;
  EXPECT_TRUE(first.has_room_for(749h));
  EXPECT_FALSE(first.has_room_for(751h));
  EXPECT_TRUE(visit(1, {TaskState::done, "searched"}).limit.has_room_for(999h));
  EXPECT_TRUE(visit(0, {TaskState::done, "searched"}).limit.has_room_for(999h));
  EXPECT_EQ(board.unfinished(), 0);
}

TEST(Budget, ASearchPastItsShareStillTriesAFewConfigsAndBeatsTheServedOne) {
  std::vector<double> times(100, 2000);
  times[3] = 1000;
  times[90] = 1500;
  FakeDevice device(times);
  device.job.served = "v1:90";
  device.job.limit = {Clock::now(), Clock::now() + 1000h};
  const TaskOutcome outcome = device.sweep();
  EXPECT_EQ(outcome.how, kCutShort);
  EXPECT_EQ(outcome.perfconfig, "v1:3");
  EXPECT_EQ(outcome.baseline.value().nanoseconds, 1500);
  EXPECT_LE(outcome.tried, 16);
}

TEST(Budget, ARacePastItsShareEndsAfterThreeRounds) {
  const auto asks = [](const TimeLimit& limit) {
    FakeDevice device({1000, 1000, 1000});
    device.noise_per_sample = 0.02;
    device.job.limit = limit;
    EXPECT_EQ(device.sweep().state, TaskState::done);
    return device.asked.size();
  };
  EXPECT_LT(asks({Clock::now(), Clock::now() + 1000h}), asks({}));
}

TEST(Budget, ASearchWindsUpIfAnotherCompilationWouldOutlastTheBudget) {
  const auto is_up = [](Clock::duration budget, std::initializer_list<Seconds> measurements) {
    TimeLimit limit(Clock::now() + 1h, Clock::now() + budget);
    for (const Seconds took : measurements) limit.note_measurement(took);
    return limit.is_up();
  };
  EXPECT_TRUE(is_up(1h, {1s, 1s, 2h, 1s}));
  EXPECT_FALSE(is_up(3h, {1s, 1s, 2h, 1s}));
  EXPECT_FALSE(is_up(1h, {2h, 1s, 1s, 1s}));
}

TEST(Budget, ASearchPastItsEndStoresNoWinner) {
  FakeDevice device({1000, 2000});
  device.job.limit = {Clock::now(), Clock::now()};
  EXPECT_EQ(device.sweep().state, TaskState::pending);
  EXPECT_TRUE(device.rows.empty());
}

}  // namespace
}  // namespace tiletune::sweep::testing
