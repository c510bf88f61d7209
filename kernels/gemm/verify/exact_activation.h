#pragma once

#include "kernels/verify/tensor.h"

// The activations in f64, good to about 1e-12. They share no formula with the kernels', and need no math
// library, which device source lacks on AMD GPUs.
namespace verify {

// In the order of the host's Activation.
enum class Activation { none, relu, gelu, gelu_tanh, silu };

// For powers up to 0: a short series for a small share of the power, squared again and again.
TILETUNE_ANYWHERE double decay(double power) {
  if (power < -64) return 0;
  double value = 1;
  for (int term = 10; term > 0; --term) value = 1 + value * (power * (1.0 / 512) / term);
  for (int squaring = 0; squaring < 9; ++squaring) value *= value;
  return value;
}

TILETUNE_ANYWHERE double logistic(double x) {
  const double small = decay(x < 0 ? x : -x);
  return (x < 0 ? small : 1) / (1 + small);
}

TILETUNE_ANYWHERE double normal_cdf(double x) {
  if (!(x * x < 64)) return x < 0 ? 0 : 1;
  double sum = x;
  double term = x;
  for (int odd = 3; term * term > 1e-30 * sum * sum; odd += 2) sum += term *= x * x / odd;
  return 0.5 + sum * decay(-x * x / 2) * 0.3989422804014327;
}

TILETUNE_ANYWHERE double activate(Activation activation, double x) {
  if (activation == Activation::relu) return x < 0 ? 0 : x;
  if (activation == Activation::gelu) return x * normal_cdf(x);
  if (activation == Activation::gelu_tanh)
    return x * logistic(2 * 0.7978845608028654 * (x + 0.044715 * x * x * x));
  return activation == Activation::silu ? x * logistic(x) : x;
}

}  // namespace verify
