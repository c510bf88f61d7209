#pragma once

#include "kernels/arch/common.h"

// Device source has no math library on AMD GPUs. These are good to about 1e-12.
namespace verify {

// For finite powers up to 700, and for minus infinity.
TT_DEVICE double exponential(double power) {
  if (power < -700) return 0;
  const int twos = static_cast<int>(power * 1.4426950408889634 + (power < 0 ? -0.5 : 0.5));
  const double rest = power - twos * 0.6931471805599453;
  double series = 1;
  TT_UNROLL
  for (int term = 10; term > 0; --term) series = 1 + series * (rest * (1.0 / term));
  return series * tt::bit_cast<double>(static_cast<tt::u64>(twos + 1023) << 52);
}

// One Newton step from the hardware's estimate.
TT_DEVICE double logarithm(double value) {
  const double estimate = tt::fast_log2(static_cast<float>(value)) * 0.6931471805599453;
  return estimate + value * exponential(-estimate) - 1;
}

// The logarithm's estimate is an f32, so a value below its range counts as 0.
TT_DEVICE double square_root(double value) {
  return value < 0x1p-126 ? 0 : exponential(logarithm(value) / 2);
}

TT_DEVICE double hyperbolic_tangent(double value) {
  return 1 - 2 / (exponential(2 * tt::smaller(value, 100.0)) + 1);
}

}  // namespace verify
