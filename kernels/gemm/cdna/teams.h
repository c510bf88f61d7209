#pragma once

#include "kernels/gemm/cdna/operand.h"
#include "kernels/gemm/cdna/products.h"

// The loop for large tiles. Eight waves form two teams, and each SIMD has a wave of both. The second team
// runs one barrier behind the first, so one always multiplies while the other moves data.
namespace tt {

// A wave's tile is cut into quarters. The operand with more fragments, `major`, holds only one half in
// registers at a time.
constexpr bool kMajorIsA = kFragmentsM >= kFragmentsN;

template <int kCount, int kMajors, int kMinors>
TT_DEVICE void multiply_quarter(WaveSums& sums, const Fragment (&majors)[kMajors], int first_major,
                                const Fragment (&minors)[kMinors], int first_minor) {
  const auto pair_at = [&](int index) __attribute__((always_inline)) -> Pair {
    const int i = index / kMinors;
    const int j = index % kMinors;
    if constexpr (kMajorIsA) return {sums[first_major + i][first_minor + j], majors[i], minors[j]};
    return {sums[first_minor + j][first_major + i], minors[j], majors[i]};
  };
  set_priority<1>();
  multiply_pairs<kCount * kMinors>(pair_at, []() __attribute__((always_inline)) {
    set_priority<0>();
    bare_barrier();
  });
}

// A move ends only when its work in shared memory is done. That lets the other team refill what it has read.
template <int kLoadsLeft = kAnyLoads>
TT_DEVICE void end_move() {
  wait_for_memory<kLoadsLeft>();
  bare_barrier();
}

// CDNA3 has one stage, and the next step waits in registers. CDNA4 has two, and loads two steps ahead.
template <class Major, class Minor>
TT_DEVICE void accumulate_quarters(WaveSums& sums, Major& major, Minor& minor, int steps) {
  constexpr int kStages = config::shared_stages;
  constexpr int kLoadsLeft = kIsCdna4 ? kStepLoads : kAnyLoads;
  constexpr int kUpper = (Major::kFragments + 1) / 2;
  constexpr int kLower = Major::kFragments - kUpper;
  constexpr int kLeft = Minor::kFragments / 2;
  typename Major::Held held_major;
  typename Minor::Held held_minor;
  Fragment half[kUpper];
  Fragment left[kLeft];
  Fragment right[Minor::kFragments - kLeft];

  minor.fetch_first(held_minor, 0);
  major.fetch_first(held_major, 0);
  if constexpr (kIsCdna4) {
    minor.fetch(held_minor, 1);
    major.fetch(held_major, 1);
  } else {
    minor.put(held_minor, 0);
    major.put(held_major, 0);
  }
  end_move<kLoadsLeft>();
  minor.read(left, 0, 0);
  const bool is_second_team = wave_index() >= 4;
  if (is_second_team) bare_barrier();

  TT_NO_UNROLL
  for (; steps > 0; steps -= kStages) {
    TT_UNROLL
    for (int stage = 0; stage < kStages; ++stage) {
      if constexpr (!kIsCdna4) minor.fetch(held_minor, stage);
      major.read(half, stage, 0);
      end_move();
      multiply_quarter<kUpper>(sums, half, 0, left, 0);

      if constexpr (!kIsCdna4) major.fetch(held_major, stage);
      minor.read(right, stage, 0, kLeft);
      end_move();
      multiply_quarter<kUpper>(sums, half, 0, right, kLeft);

      major.read(half, stage, 0, kUpper, kLower);
      kIsCdna4 ? minor.fetch(held_minor, stage) : minor.put(held_minor, stage);
      end_move<kLoadsLeft>();
      multiply_quarter<kLower>(sums, half, kUpper, left, 0);

      minor.read(left, (stage + 1) % kStages, 0);
      kIsCdna4 ? major.fetch(held_major, stage) : major.put(held_major, stage);
      end_move<kLoadsLeft>();
      multiply_quarter<kLower>(sums, half, kUpper, right, kLeft);
    }
  }
  if (!is_second_team) bare_barrier();
}

TT_DEVICE void accumulate(WaveSums& sums, OperandA& a, OperandB& b, int steps) {
  static_assert(kSlices == 1 && kThreads == 8 * kWaveSize);
  if constexpr (kMajorIsA) {
    accumulate_quarters(sums, a, b, steps);
  } else {
    accumulate_quarters(sums, b, a, steps);
  }
}

}  // namespace tt
