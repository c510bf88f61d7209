#pragma once

#include "kernels/arch/common.h"

// The activations, within 3e-7 times the larger of 1 and its argument. NaN stays NaN.
namespace tt {

// Numbered as the host's Activation is.
enum class Activation : int { none, relu, gelu, gelu_tanh, silu };

constexpr float kLog2E = 1.44269504F;

TT_DEVICE float relu(float x) { return x < 0 ? 0 : x; }

// x / (1 + 2^power)
TT_DEVICE float logistic_share(float x, float power) { return x * fast_reciprocal(1 + fast_exp2(power)); }

// GELU is relu(x) less |x| times the normal distribution's tail at |x|. The polynomial is a minimax fit of
// that tail's logarithm, weighted by the error that it causes. Past 6 the difference is under 1e-8.
TT_DEVICE float gelu(float x) {
  constexpr float kFit[] = {3.13539786e-05F, -0.000747022685F, 0.00798480399F, -0.0532275625F,
                            -0.458936125F,   -1.15113926F,     -1.0F};
  const float negated = maximum(-magnitude(x), -6.0F);
  float power = kFit[0];
  TT_UNROLL
  for (int i = 1; i < 7; ++i) power = multiply_add(power, -negated, kFit[i]);
  return multiply_add(negated, fast_exp2(power), relu(x));
}

// NVIDIA's tanh instruction halves the work, and is off by about 1e-5. Only a 16-bit output hides that.
TT_DEVICE float gelu_tanh(float x, [[maybe_unused]] Type out) {
  const auto argument = [x](float factor) {
    const float slope = 0.797884561F * factor;
    return x * multiply_add(x * x, 0.044715F * slope, slope);
  };
#if TT_NVIDIA && __CUDA_ARCH__ >= 750
  if (size_of(out) == 2) return multiply_add(x / 2, ptx::tanh(argument(1)), x / 2);
#endif
  return logistic_share(x, argument(-2 * kLog2E));  // (1 + tanh(u)) / 2 is 1 / (1 + e^(-2u)).
}

TT_DEVICE float activate(Activation activation, float x, Type out) {
  if (activation == Activation::relu) return relu(x);
  if (activation == Activation::gelu) return gelu(x);
  if (activation == Activation::gelu_tanh) return gelu_tanh(x, out);
  if (activation == Activation::silu) return logistic_share(x, -kLog2E * x);
  return x;
}

}  // namespace tt
