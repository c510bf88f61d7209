#pragma once

#include "kernels/arch/common.h"

namespace tt {

// Within a millionth of its own value, so that a cap of any size leaves small scores as they are. Near 0 the
// exponential form cancels, and Taylor's series takes over.
TT_DEVICE float accurate_tanh(float x) {
  constexpr float kTwiceLog2E = 2.88539008F;
  const float far = multiply_add(-2, fast_reciprocal(1 + fast_exp2(kTwiceLog2E * x)), 1);
  const float square = x * x;
  const float series = multiply_add(multiply_add(-17.0F / 315, square, 2.0F / 15), square, -1.0F / 3);
  return magnitude(x) < 0.25F ? multiply_add(series * square, x, x) : far;
}

}  // namespace tt
