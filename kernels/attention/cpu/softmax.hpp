#pragma once

#include <limits>

#include "kernels/gemm/cpu/micro_kernel.hpp"

namespace tiletune::cpu {

// One query's online softmax: its largest score so far, and the sum of exp(score - top).
struct RunningSoftmax {
  float top = -std::numeric_limits<float>::infinity();
  float total = 0;
};

// Turns the next scores into weights in place, and returns the factor by which earlier weights shrink.
// `count` is a multiple of kWidestVector; pad with minus infinity.
using SoftmaxStep = float(RunningSoftmax& running, float* scores, int count);

SoftmaxStep* softmax_step(Isa isa = best_isa());

// Turns scores into limit * tanh(score / limit) in place. `count` is a multiple of kWidestVector.
using CapStep = void(float* scores, int count, float limit);

CapStep* cap_step(Isa isa = best_isa());

}  // namespace tiletune::cpu
