#include "kernels/timing/timer.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "kernels/space/space.hpp"
#include "schemas/ops/gemm.hpp"
#include "tests/kernels/device/tested_device.hpp"

namespace tiletune::testing {
namespace {

TEST(Timer, EachSampleLaunchesOnEveryCopyAndLeavesTheKernelRight) {
  constexpr int kCopies = 16;
  constexpr int kSamples = 11;
  GemmVerifier verifier(tested_workspace(), sized({}, 1, 16, 16, 64), {}, kCopies);
  const Candidate real = verifier.bind(universal_config(tested_target(), gemm_op(), DataType::f16).value());
  ASSERT_EQ(verifier.check(real).fault, std::nullopt);
  std::vector<int> launches(kCopies);
  const auto counting = [&](int copy, const Scratch& scratch, Stream stream) {
    ++launches.at(copy);
    real.launch(copy, scratch, stream);
  };

  const std::vector<double> times =
      Timer(tested_workspace()).time({real.scratch_bytes, counting, real.memory}, kCopies, kSamples);

  ASSERT_EQ(times.size(), kSamples);
  EXPECT_GT(std::ranges::min(times), 0);
  EXPECT_EQ(launches, std::vector(kCopies, kSamples));
  EXPECT_EQ(verifier.check(real).fault, std::nullopt);
}

TEST(Timer, OnlyShortKernelsAreLaunchedManyTimes) {
  const Target gpu{.vendor = Vendor::nvidia, .cus = 132};
  EXPECT_EQ(launches_per_sample(gpu, sized({}, 1, 512, 512, 512)), 16);
  EXPECT_EQ(launches_per_sample(gpu, sized({}, 1, 4096, 4096, 4096)), 1);
}

}  // namespace
}  // namespace tiletune::testing
