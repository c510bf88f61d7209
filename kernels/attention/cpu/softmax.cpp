#include "kernels/attention/cpu/softmax.hpp"

#include <cmath>
#include <cstring>

namespace tiletune::cpu {
namespace {

template <int kLanes>
struct Vectors {
  using Floats [[gnu::vector_size(kLanes * sizeof(float))]] = float;
  using Integers [[gnu::vector_size(kLanes * sizeof(float))]] = int32_t;
};

// Weights below exp(kLowestPower) become 0, which also keeps slow subnormals out of the second product.
constexpr float kLowestPower = -60;

// These are inlined into one wrapper per instruction set, so the same vector code is compiled for each.

// For powers up to 0.
template <int kLanes, class Floats>
[[gnu::always_inline]] inline void exponential(const Floats& power, Floats& result) {
  using Integers = typename Vectors<kLanes>::Integers;
  // Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits.
  constexpr float kRounder = 0x1.8p23F;
  const Floats shifted = power * 1.44269504F + kRounder;
  const Floats rest = power - (shifted - kRounder) * 0.693147181F;
  Floats series = rest * (1.0F / 720) + 1.0F / 120;
  for (const float term : {1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F}) series = series * rest + term;
  const Integers exponent = ((reinterpret_cast<Integers>(shifted) + 127) & 0xff) << 23;
  result = power < kLowestPower ? Floats{} : series * reinterpret_cast<Floats>(exponent);
}

template <int kLanes>
[[gnu::always_inline]] inline void cap(float* scores, int count, float limit) {
  using Floats = typename Vectors<kLanes>::Floats;
  for (int i = 0; i < count; i += kLanes) {
    Floats score;
    std::memcpy(&score, scores + i, sizeof(score));
    const Floats ratio = score * (1 / limit);
    Floats decay;
    exponential<kLanes>(2 * (ratio < 0 ? ratio : -ratio), decay);
    const Floats size = limit * (1 - decay) / (1 + decay);
    // Near 0 that difference cancels, and the series of tanh is better.
    const Floats square = ratio * ratio;
    const Floats small = score * (1 + square * (-1.0F / 3 + square * (2.0F / 15 - square * (17.0F / 315))));
    score = square < 0.04F ? small : (score < 0 ? -size : size);
    std::memcpy(scores + i, &score, sizeof(score));
  }
}

template <int kLanes>
[[gnu::always_inline]] inline float step(RunningSoftmax& running, float* scores, int count) {
  using Floats = typename Vectors<kLanes>::Floats;
  Floats tops = Floats{} + running.top;
  for (int i = 0; i < count; i += kLanes) {
    Floats score;
    std::memcpy(&score, scores + i, sizeof(score));
    tops = score > tops ? score : tops;
  }
  float top = running.top;
  for (int lane = 0; lane < kLanes; ++lane) top = std::max(top, tops[lane]);
  const float base = top == RunningSoftmax().top ? 0 : top;

  Floats totals = {};
  for (int i = 0; i < count; i += kLanes) {
    Floats power;
    std::memcpy(&power, scores + i, sizeof(power));
    power -= base;
    Floats weight;
    exponential<kLanes>(power, weight);
    totals += weight;
    std::memcpy(scores + i, &weight, sizeof(weight));
  }
  const float shrink = running.top == base ? 1 : std::exp(running.top - base);
  running.top = top;
  running.total *= shrink;
  for (int lane = 0; lane < kLanes; ++lane) running.total += totals[lane];
  return shrink;
}

float step_baseline(RunningSoftmax& running, float* scores, int count) {
  return step<4>(running, scores, count);
}
void cap_baseline(float* scores, int count, float limit) { cap<4>(scores, count, limit); }

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] float step_avx2(RunningSoftmax& running, float* scores, int count) {
  return step<8>(running, scores, count);
}
[[gnu::target("avx2,fma")]] void cap_avx2(float* scores, int count, float limit) {
  cap<8>(scores, count, limit);
}
[[gnu::target("avx512f")]] float step_avx512(RunningSoftmax& running, float* scores, int count) {
  return step<kWidestVector>(running, scores, count);
}
#endif

}  // namespace

SoftmaxStep* softmax_step([[maybe_unused]] Isa isa) {
#ifdef __x86_64__
  if (isa == Isa::avx512) return step_avx512;
  if (isa == Isa::avx2) return step_avx2;
#endif
  return step_baseline;
}

CapStep* cap_step([[maybe_unused]] Isa isa) {
#ifdef __x86_64__
  if (isa == Isa::avx512 || isa == Isa::avx2) return cap_avx2;
#endif
  return cap_baseline;
}

}  // namespace tiletune::cpu
