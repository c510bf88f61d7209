#pragma once

#include "kernels/gemm/portable/shape.h"

namespace tt {

// Brings successive K steps of A and B into shared memory.
class StageLoader {
 public:
  TT_DEVICE StageLoader(const WindowA& a, const WindowB& b) : a_(a), b_(b) {}

  TT_DEVICE void start(u8* stage, int part = 0, int parts = 1) {
    if (!is_worth_loading()) return;
    copy_a_.start(a_, stage, part, parts);
    copy_b_.start(b_, stage + TileA::kBytes, part, parts);
  }

  TT_DEVICE void finish(u8* stage) {
    if (is_worth_loading()) {
      copy_a_.finish(a_, stage);
      copy_b_.finish(b_, stage + TileA::kBytes);
    }
    close_copy_group();
    a_ = a_.from(0, config::block_k);
    b_ = b_.from(0, config::block_k);
  }

 private:
  // Steps past the end load zeros that nobody reads. With wide loads that costs less than a branch would.
  TT_DEVICE bool is_worth_loading() const {
    return (config::a_vector > 1 && config::b_vector > 1) || a_.depth > 0;
  }

  WindowA a_;
  WindowB b_;
  TileCopy<TileA, WindowA, config::a_vector, kThreads> copy_a_;
  TileCopy<TileB, WindowB, config::b_vector, kThreads> copy_b_;
};

// A wave's operands for one instruction's worth of K.
struct Slice {
  Mma::Left a[kStepsM];
  Mma::Right b[kStepsN];

  TT_DEVICE void load(const u8* stage, int slice) {
    TT_UNROLL
    for (int i = 0; i < kStepsM; ++i) {
      a[i] = Mma::load_left<TileA>(stage, wave_row(), i * Mma::kRows, slice * Mma::kDepth);
    }
    TT_UNROLL
    for (int j = 0; j < kStepsN; ++j) {
      b[j] = Mma::load_right<TileB>(stage + TileA::kBytes, wave_column(), j * Mma::kColumns,
                                    slice * Mma::kDepth);
    }
  }
};

// Adds the windows' product to the sums. Shared memory is a ring of stages: while one is read, the one read
// before it is refilled. Each slice is read while the one before it is multiplied, across steps too, so the
// barrier stands ahead of a step's last slice. With one stage the refill waits in registers.
//
// On AMD every refill passes through registers. The next one's loads start as soon as those are free, which
// gives them a whole step to arrive. They follow the barrier, since on RDNA it waits for all loads.
template <class AfterSlice>
TT_DEVICE void accumulate(WaveSums& sums, const WindowA& a, const WindowB& b, u8* shared,
                          AfterSlice after_slice) {
  constexpr int kAhead = larger(config::stages - 1, 1);
  // Loads that are not due this step are spread over its first slices.
  constexpr int kLoadingSlices = config::stages > 2 ? larger(smaller(kSlices - 1, 4), 1) : 1;
  StageLoader loader(a, b);
  TT_NO_UNROLL
  for (int stage = 0; stage < kAhead; ++stage) {
    loader.start(shared + stage * kStageBytes);
    loader.finish(shared + stage * kStageBytes);
  }
  wait_for_copy_groups<kAhead - 1>();
  barrier();

  int read = 0;
  int write = (config::stages - 1) * kStageBytes;
  Slice next;
  next.load(shared, 0);
  if (TT_AMD) loader.start(shared + write);
  TT_NO_UNROLL
  for (int depth = a.depth; depth > 0; depth -= config::block_k) {
    TT_UNROLL
    for (int slice = 0; slice < kSlices; ++slice) {
      keep_loads_early();
      const Slice current = next;
      if (slice + 1 < kSlices) next.load(shared + read, slice + 1);
      if (TT_NVIDIA && slice < kLoadingSlices) loader.start(shared + write, slice, kLoadingSlices);
      if (slice + 1 == kSlices) {
        if (config::stages == 1) barrier();
        loader.finish(shared + write);
        wait_for_copy_groups<kAhead - 1>();
        barrier();
        write = read;
        read = read + kStageBytes == config::shared_bytes ? 0 : read + kStageBytes;
        next.load(shared + read, 0);
        if (TT_AMD) loader.start(shared + write);
        keep_loads_early();
      }
      multiply_all<Mma>(sums, current.a, current.b);
      after_slice(slice);
    }
  }
  wait_for_copy_groups<0>();
}

}  // namespace tt
