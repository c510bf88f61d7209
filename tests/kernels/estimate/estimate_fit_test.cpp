#include "scripts/bench/estimate_fit.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <utility>

#include "kernels/gemm/hopper/space/space.hpp"

// Every time here is made up: the estimate itself generates it. None is a measurement.
namespace tiletune::hopper_space {
namespace {

constexpr double kMadeUpGigahertz = 1.6;

// The standard fixes mt19937's output, but not that of its distributions.
double factor_within(double most, std::mt19937& random) {
  return std::pow(most, 2.0 * random() / std::mt19937::max() - 1);
}

GemmCosts perturbed_costs(std::mt19937& random) {
  GemmCosts costs = kShippedGemmCosts;
  for (const CostField& field : kCostFields) costs.*field.member *= factor_within(1.4, random);
  return costs;
}

// Up to about 32 configs from all along the problem's space, with 0.2% of noise.
TimedGemm made_up_times(const GemmProblem& problem, const GemmCosts& costs, std::mt19937& random) {
  TimedGemm gemm{.target = *target_for({.arch = "sm_90"}), .problem = problem};
  const std::vector<HopperGemmConfig> space = gemm_candidates(gemm.target, problem);
  for (size_t index = 0; index < space.size(); index += 1 + space.size() / 32) {
    const double cycles = estimate_cycles(gemm.target, problem, space[index], costs);
    gemm.configs.push_back({space[index], cycles / kMadeUpGigahertz * factor_within(1.002, random)});
  }
  return gemm;
}

std::vector<TimedGemm> made_up_gemms(std::initializer_list<DataType> types, const GemmCosts& costs,
                                     std::mt19937& random) {
  std::vector<TimedGemm> gemms;
  for (const DataType type : types) {
    for (const int m : {1, 16, 64, 200, 512, 2048, 8192}) {
      for (const int n : {128, 1001, 4096, 14336}) {
        for (const int k : {256, 1001, 4096, 32768}) {
          gemms.push_back(made_up_times({.a_type = type,
                                         .b_type = type,
                                         .out_type = DataType::bf16,
                                         .trans_b = true,
                                         .m = m,
                                         .n = n,
                                         .k = k},
                                        costs, random));
        }
      }
    }
  }
  return gemms;
}

TEST(EstimateFit, RecoversPerturbedConstantsAndTheClock) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const GemmCosts truth = perturbed_costs(random);
  const auto gemms = made_up_gemms({DataType::bf16, DataType::e4m3}, truth, random);

  const GemmCosts fitted = fit_costs(gemms, kShippedGemmCosts);

  for (const CostField& field : kCostFields)
    EXPECT_NEAR(fitted.*field.member / truth.*field.member, 1, 0.05) << field.name;
  EXPECT_NEAR(fitted_gigahertz(gemms, fitted), kMadeUpGigahertz, 0.01);
}

TEST(EstimateFit, KeepsAConstantThatAffectsNoProblem) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed)
  const auto gemms = made_up_gemms({DataType::bf16}, perturbed_costs(random), random);

  const GemmCosts fitted = fit_costs(gemms, kShippedGemmCosts);

  EXPECT_EQ(problems_affected(gemms, fitted, {"promotion_fraction", &GemmCosts::promotion_fraction}), 0);
  EXPECT_NEAR(fitted.promotion_fraction, kShippedGemmCosts.promotion_fraction, 1e-9);
}

TEST(EstimateFit, DoesNotBreakTiesInTheWinnersFavour) {
  TimedGemm gemm{.target = *target_for({.arch = "sm_90"}), .problem = {.m = 4096, .n = 4096, .k = 4096}};
  const HopperGemmConfig slower = gemm_candidates(gemm.target, gemm.problem).front();
  HopperGemmConfig winner = slower;
  ++winner.group_m;  // The estimate does not read it.
  gemm.configs = {{winner, 80}, {slower, 100}};

  const Score result = score(gemm, kShippedGemmCosts, kMadeUpGigahertz);

  EXPECT_EQ(result.winner_rank, 2);
  EXPECT_DOUBLE_EQ(result.efficiency_of_1, 0.8);
  EXPECT_DOUBLE_EQ(result.efficiency_of_16, 1);
}

}  // namespace
}  // namespace tiletune::hopper_space
