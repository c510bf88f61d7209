#include "db/train/curve.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "db/train/cross_validation.hpp"
#include "kernels/space/space.hpp"
#include "schemas/ops/gemm.hpp"
#include "tests/db/train/made_up.hpp"

namespace tiletune::testing {
namespace {

using Strings = std::vector<std::string>;

Problem gemm_with(int n, std::string_view flags = "") {
  return parse_problem(fmt::format("-t f16 -transB true -g 1 -m 512 -n {} -k 512 {}", n, flags));
}

MeasuredConfig timed(uint32_t config, double nanoseconds) {
  return {.config = config, .nanoseconds = nanoseconds};
}

// "a" wins the first problem and was not timed on the second. "c" fails on the first.
Dataset two_problems() {
  return {.setup = {.kernels = "mine"},
          .op = gemm_op(),
          .configs = {{"a"}, {"b"}, {"c"}},
          .problems = {{gemm_with(64), true, {timed(0, 10), timed(1, 20), {2, Status::failed}}},
                       {gemm_with(128), true, {timed(2, 10), timed(1, 40)}},
                       {gemm_with(256), false, {timed(0, 10)}}}};
}

Curve curve_of(const Dataset& dataset, const Strings& list) {
  Curve curve(list.size());
  curve.add(efficiency_matrix(dataset, {DataType::f16}), list);
  return curve;
}

void expect_figures(const EfficiencySummary& summary, double mean, double worst, double measured) {
  EXPECT_NEAR(summary.mean, mean, 1e-9);
  EXPECT_NEAR(summary.worst, worst, 1e-9);
  EXPECT_NEAR(summary.measured.value(), measured, 1e-9);
}

TEST(Curve, EveryLengthIsJudgedOnAllProblemsWithAWinner) {
  const Curve curve = curve_of(two_problems(), {"a", "never stored", "b", "c"});
  for (size_t length = 1; length <= 4; ++length) EXPECT_EQ(curve.at(length).problems, 2);
  expect_figures(curve.at(1), std::sqrt(kLeastEfficiency), 0, 1.0 / 2);
  expect_figures(curve.at(2), std::sqrt(kLeastEfficiency), 0, 1.0 / 4);
  expect_figures(curve.at(3), 0.5, 0.25, 3.0 / 6);
  expect_figures(curve.at(4), 1, 1, 5.0 / 8);
  expect_figures(curve.at(30), 1, 1, 5.0 / 8);
}

TEST(Curve, WeightsShiftTheMeanAlone) {
  const auto with_weights = [](double first, double second) {
    Dataset dataset = two_problems();
    dataset.problems[0].weight = first;
    dataset.problems[1].weight = second;
    return curve_of(dataset, {"b"}).at(1);
  };
  expect_figures(with_weights(3, 1), std::pow(0.5, 0.75) * std::pow(0.25, 0.25), 0.25, 1);
  expect_figures(with_weights(7, 0), 0.5, 0.25, 1);
  expect_figures(with_weights(0, 0), std::sqrt(0.5 * 0.25), 0.25, 1);
}

TEST(Curve, ABuiltInConfigThatCannotRunIsKnownToBeUseless) {
  const DeviceKey device{"sm_90", 132};
  const std::string hopper = "v1:2,128,256,64,2,0,0,0,4,1,8,0,0,0,2,1,1,0,2";
  const std::string winner = universal_config(*target_for(device), gemm_op(), DataType::f16).value();
  const auto measured_share = [&](const Problem& problem) {
    const Dataset dataset{.setup = {.device = device},
                          .op = gemm_op(),
                          .configs = {{winner}},
                          .problems = {{problem, true, {timed(0, 10)}}}};
    const EfficiencySummary summary = curve_of(dataset, {hopper}).at(1);
    EXPECT_NEAR(summary.mean, kLeastEfficiency, 1e-9);
    return summary.measured;
  };
  EXPECT_EQ(measured_share(gemm_with(512)), 0);
  EXPECT_EQ(measured_share(gemm_with(512, "-out_datatype e5m2")), 1);
}

TEST(Curve, HeldOutPlainProblemsAndVariantsAreAlsoJudgedApart) {
  Dataset dataset{.setup = {.kernels = "mine"}, .op = gemm_op(), .configs = {{"v1:16"}, {"v1:32"}}};
  for (const int n : {64, 128, 256, 512})
    dataset.problems.push_back({gemm_with(n), true, {timed(0, 10), timed(1, 40)}});
  const auto first_entry = [&] {
    return cross_validate(efficiency_matrix(dataset, {DataType::f16}), 2).lengths.at(0);
  };
  EXPECT_FALSE(first_entry().plain || first_entry().variants);

  for (const int n : {64, 128}) {
    dataset.problems.push_back({gemm_with(n, "-bias true"), true, {timed(1, 10), timed(0, 20)}});
    dataset.problems.back().weight = 0.5;
  }
  const LengthScore score = first_entry();
  expect_figures(score.list, std::pow(0.5, 1.0 / 5), 0.5, 1);
  expect_figures(score.plain.value().list, 1, 1, 1);
  expect_figures(score.variants.value().list, 0.5, 0.5, 1);
  EXPECT_EQ(score.ranked.problems, 6);
  EXPECT_EQ(score.variants->ranked.problems, 2);
  EXPECT_FALSE(score.ranked.measured);
}

}  // namespace
}  // namespace tiletune::testing
