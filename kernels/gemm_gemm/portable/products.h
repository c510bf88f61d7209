#pragma once

#include "kernels/gemm_gemm/portable/shape.h"

namespace tt {

// Brings successive steps of one operand into its place in a stage.
template <class Tile, class Source, int kVector, int kOffset>
class Feed {
 public:
  TT_DEVICE explicit Feed(const Source& source) : source_(source) {}

  TT_DEVICE void start(u8* stage) { copy_.start(source_, stage + kOffset); }
  TT_DEVICE void finish(u8* stage) {
    copy_.finish(source_, stage + kOffset);
    source_ = source_.from(0, Tile::kDepth);
  }

 private:
  Source source_;
  TileCopy<Tile, Source, kVector, kThreads> copy_;
};

// Calls `multiply(stage, first_term)` for each step of a sum. While one stage is read, the one that was read
// before it is refilled. With one stage the refill waits in registers.
//
// Its first barrier shows the block's earlier writes to `multiply`, and its last leaves shared memory free.
template <int kStep, class Multiply, class... Feeds>
TT_DEVICE void run_steps(int terms, u8* ring, Multiply multiply, Feeds... feeds) {
  constexpr int kAhead = larger(config::stages - 1, 1);
  TT_NO_UNROLL
  for (int stage = 0; stage < kAhead; ++stage) {
    if (stage * kStep < terms) {
      (feeds.start(ring + stage * kStageBytes), ...);
      (feeds.finish(ring + stage * kStageBytes), ...);
    }
    close_copy_group();
  }

  int read = 0;
  int write = (config::stages - 1) * kStageBytes;
  TT_NO_UNROLL
  for (int term = 0; term < terms; term += kStep) {
    wait_for_copy_groups<kAhead - 1>();
    barrier();
    // Steps past the end load zeros that nobody reads, which costs less than a branch would.
    (feeds.start(ring + write), ...);
    keep_loads_early();
    multiply(ring + read, term);
    keep_loads_early();
    if (config::stages == 1) barrier();
    (feeds.finish(ring + write), ...);
    close_copy_group();
    write = read;
    read = read == (config::stages - 1) * kStageBytes ? 0 : read + kStageBytes;
  }
  wait_for_copy_groups<0>();
  barrier();
}

// One step of a product. Its terms start at `left_term` in the left tile, and at 0 in the right one.
template <class Of, class LeftTile, class RightTile>
TT_DEVICE void multiply_step(typename Of::Sums& sums, const u8* left_tile, int left_term,
                             const u8* right_tile) {
  using Mma = typename Of::Mma;
  TT_UNROLL
  for (int term = 0; term < Of::kStep; term += Mma::kDepth) {
    typename Mma::Left left[Of::kRowSteps];
    typename Mma::Right right[Of::kColumnSteps];
    TT_UNROLL
    for (int i = 0; i < Of::kRowSteps; ++i)
      left[i] =
          Mma::template load_left<LeftTile>(left_tile, Of::wave_row(), i * Mma::kRows, left_term + term);
    TT_UNROLL
    for (int j = 0; j < Of::kColumnSteps; ++j)
      right[j] = Mma::template load_right<RightTile>(right_tile, Of::wave_column(), j * Mma::kColumns, term);
    multiply_all<Mma>(sums, left, right);
  }
}

TT_DEVICE void multiply_first(First::Sums& sums, const WindowA& a, const WindowB& b, u8* ring) {
  const auto step = [&](const u8* stage, int /*term*/) {
    multiply_step<First, TileA, TileB>(sums, stage, 0, stage + TileA::kBytes);
  };
  run_steps<First::kStep>(a.depth, ring, step, Feed<TileA, WindowA, config::a_vector, 0>(a),
                          Feed<TileB, WindowB, config::b_vector, TileA::kBytes>(b));
}

TT_DEVICE void multiply_second(Second::Sums& sums, const u8* intermediate, const WindowC& c, u8* ring) {
  const auto step = [&](const u8* stage, int term) {
    multiply_step<Second, Intermediate, TileC>(sums, intermediate, term, stage);
  };
  run_steps<Second::kStep>(c.depth, ring, step, Feed<TileC, WindowC, config::c_vector, 0>(c));
}

}  // namespace tt
