#pragma once

#include "kernels/arch/common.h"

// NVIDIA's tanh instruction is good to 11 bits, and a soft cap of 50 would multiply its error.
namespace tt {

// tanh(x), given 2x log2(e). Near 0 the subtraction cancels, so each caller has another form there.
TT_DEVICE float tanh_away_from_zero(float exponent) {
  return multiply_add(-2, fast_reciprocal(1 + fast_exp2(exponent)), 1);
}

// Within a millionth of its own value, so that a cap of any size leaves small scores as they are.
TT_DEVICE float accurate_tanh(float x) {
  constexpr float kTwiceLog2E = 2.88539008F;
  const float far = tanh_away_from_zero(kTwiceLog2E * x);
  const float square = x * x;
  const float series = multiply_add(multiply_add(-17.0F / 315, square, 2.0F / 15), square, -1.0F / 3);
  return magnitude(x) < 0.25F ? multiply_add(series * square, x, x) : far;
}

// tanh(x), given 2x log2(e). It takes five instructions fewer, and keeps about 14 bits near 0.
TT_DEVICE float tanh_of_exponent(float exponent) {
  constexpr float kHalfLn2 = 0.34657359F;
  const float far = tanh_away_from_zero(exponent);
  return magnitude(exponent) < 0.02F ? exponent * kHalfLn2 : far;
}

}  // namespace tt
