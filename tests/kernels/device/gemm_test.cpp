#include <gtest/gtest.h>

#include "kernels/space/space.hpp"
#include "schemas/ops/gemm.hpp"
#include "tests/kernels/device/tested_device.hpp"

namespace tiletune::testing {
namespace {

class Gemm : public ::testing::TestWithParam<Family> {
  void SetUp() override {
    if (!family_named(gemm_op(), GetParam()).runs_on(tested_target()))
      GTEST_SKIP() << "not this device's family";
  }
};

TEST_P(Gemm, Spread) { expect_right(gemm_spread(tested_target(), tested_spread(GetParam()))); }

TEST_P(Gemm, Forms) { expect_right(gemm_form_spread(tested_target(), tested_spread(GetParam()))); }

TEST_P(Gemm, GroupEdges) { expect_right(gemm_group_edges(tested_target(), tested_spread(GetParam()))); }

TEST_P(Gemm, Pitfalls) { expect_right(gemm_pitfalls(tested_target(), tested_spread(GetParam()))); }

TEST_P(Gemm, OffsetsPast32Bits) {
  constexpr int64_t kNeededBytes = int64_t{14} << 30;
  if (tested_spread(GetParam()).longest < 512 || tested_workspace().device().free_memory() < kNeededBytes) {
    GTEST_SKIP() << "this takes a GPU with 14 GiB free";
  }
  const GemmProblem problem = sized({.trans_b = true}, 1, 40960, 128256, 16);
  Dice dice(tested_spread(GetParam()).seed);
  const auto config = draw_config(GetParam(), tested_target(), problem, problem, dice);
  ASSERT_TRUE(config);
  expect_right({gemm_case(tested_target(), problem, *config, {})});
}

INSTANTIATE_TEST_SUITE_P(Families, Gemm, ::testing::Values("cpu", "portable", "hopper", "cdna"), family_name);

TEST(GemmSizes, PastTheirLimitAreRefused) {
  constexpr int64_t kTooLong = int64_t{1} << 31;
  EXPECT_TRUE(why_declined(sized({}, 1, kTooLong, kTooLong, kTooLong)));
}

}  // namespace
}  // namespace tiletune::testing
