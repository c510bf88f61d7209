#pragma once

#include "kernels/gemm/cdna/operand.h"
#include "kernels/gemm/cdna/products.h"

// The loop for small tiles, whose speed is set by the bytes in flight. All waves work in step, with one
// barrier for each step of K.
namespace tt {

// On CDNA4 the steps in flight are bound for a ring of stages in shared memory. On CDNA3, which has little of
// it, they wait in a ring of registers, and pass through two stages.
class Ring {
 public:
  static constexpr int kStages = config::shared_stages;
  static constexpr int kSlots = kIsCdna4 ? 1 : config::stages;

  TT_DEVICE Ring(OperandA& a, OperandB& b) : a_(a), b_(b) {
    a_.fetch_first(held_a_[0], 0);
    b_.fetch_first(held_b_[0], 0);
    TT_UNROLL
    for (int step = 1; step < config::stages; ++step) fetch(step % kSlots, step);
    if constexpr (!kIsCdna4) {
      TT_UNROLL
      for (int stage = 0; stage < kStages; ++stage) refill(stage % kSlots, stage);
    }
    wait_for_stage<kStages - 1>();
  }

  // Waits until all waves have read the current stage, and the next is whole.
  template <int kLaterSteps = kStages - 2>
  TT_DEVICE void wait_for_stage() const {
    wait_for_memory<kIsCdna4 ? kLaterSteps * kStepLoads : kAnyLoads>();
    bare_barrier();
  }

  TT_DEVICE void refill(int slot, u32 stage) {
    if constexpr (!kIsCdna4) {
      a_.put(held_a_[slot], stage);
      b_.put(held_b_[slot], stage);
    }
    fetch(slot, stage);
  }

 private:
  // The fences keep the loads in order, so that a wait for one step leaves the later ones in flight.
  TT_DEVICE void fetch(int slot, u32 stage) {
    fence_schedule();
    a_.fetch(held_a_[slot], stage);
    b_.fetch(held_b_[slot], stage);
    fence_schedule();
  }

  OperandA& a_;
  OperandB& b_;
  OperandA::Held held_a_[kSlots];
  OperandB::Held held_b_[kSlots];
};

// A wave's operands for one slice.
struct Slice {
  Fragment a[kFragmentsM];
  Fragment b[kFragmentsN];

  TT_DEVICE void read(const OperandA& from_a, const OperandB& from_b, u32 stage, int slice) {
    from_a.read(a, stage, slice);
    from_b.read(b, stage, slice);
  }

  TT_DEVICE void add_product_to(WaveSums& sums) const {
    const auto pair_at = [&](int index) __attribute__((always_inline)) -> Pair {
      return {sums[index / kFragmentsN][index % kFragmentsN], a[index / kFragmentsN], b[index % kFragmentsN]};
    };
    multiply_pairs<kFragmentsM * kFragmentsN>(pair_at, [] {});
  }
};

// Each slice is read while the one before it is multiplied, across steps too, so the barrier stands ahead of
// a step's last slice.
TT_DEVICE void accumulate(WaveSums& sums, OperandA& a, OperandB& b, int steps) {
  // A trip ends with the slots and the two slices in the registers where it found them.
  constexpr int kTripSteps = Ring::kSlots * (Ring::kSlots * kSlices % 2 + 1);
  Ring ring(a, b);
  Slice slices[2];
  slices[0].read(a, b, 0, 0);
  u32 stage = 0;
  const auto run_step = [&](int step) __attribute__((always_inline)) {
    TT_UNROLL
    for (int slice = 0; slice < kSlices; ++slice) {
      const int turn = step * kSlices + slice;
      const u32 read_stage = stage;
      if (slice + 1 == kSlices) {
        ring.wait_for_stage();
        stage = stage + 1 == Ring::kStages ? 0 : stage + 1;
      }
      slices[(turn + 1) % 2].read(a, b, stage, (slice + 1) % kSlices);
      if (slice + 1 == kSlices) ring.refill((step + Ring::kStages) % Ring::kSlots, read_stage);
      fence_schedule();
      slices[turn % 2].add_product_to(sums);
    }
  };

  TT_NO_UNROLL
  for (; steps >= kTripSteps; steps -= kTripSteps) {
    TT_UNROLL
    for (int step = 0; step < kTripSteps; ++step) run_step(step);
  }
  // Leaving the loop above in mid-trip would make the compiler wait for more loads than it needs.
  TT_UNROLL
  for (int step = 0; step + 1 < kTripSteps; ++step) {
    if (step < steps) run_step(step);
  }
}

}  // namespace tt
