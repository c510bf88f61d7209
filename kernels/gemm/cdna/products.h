#pragma once

#include "kernels/gemm/cdna/shape.h"

// The products of one slice, for both loops.
namespace tt {

struct Pair {
  Sums& sums;
  const Fragment& a;
  const Fragment& b;
};

// With block scales, each product starts from zero, and is scaled and added two products later, when it is
// ready. That work is spread between the matrix instructions, which hide it.
template <int kPairs, class PairAt, class Done>
TT_DEVICE void multiply_scaled(PairAt pair_at, Done done) {
  constexpr int kLag = 2;
  constexpr int kPartSums = 4 / kFragmentParts;
  // No array: LLVM would make one long vector of it, and copy that about.
  Sums oldest = {};
  Sums previous = {};
  TT_UNROLL
  for (int turn = 0; turn < kPairs + kLag; ++turn) {
    const Pair next = pair_at(smaller(turn, kPairs - 1));
    const Pair ready = pair_at(larger(turn - kLag, 0));
    Sums product = {};
    float scale = 0;
    if (turn == kPairs) done();
    TT_UNROLL
    for (int part = 0; part < kFragmentParts; ++part) {
      if (turn < kPairs) multiply(product, next.a, next.b, part);
      fence_schedule();
      if (turn < kLag) continue;
      if (part == 0) scale = ready.a.scale * ready.b.scale;
      TT_UNROLL
      for (int e = part * kPartSums; e < (part + 1) * kPartSums; ++e) {
        float sum = multiply_add(oldest[e], scale, ready.sums[e]);
        // It also keeps two from being packed into one instruction, which a matrix instruction cannot hide.
        compute_now(sum);
        ready.sums[e] = sum;
      }
      fence_schedule();
    }
    oldest = previous;
    previous = product;
  }
}

// Adds the products of `pair_at(0)` and those after it. It calls `done` after the last matrix instruction.
template <int kPairs, class PairAt, class Done>
TT_DEVICE void multiply_pairs(PairAt pair_at, Done done) {
  if constexpr (form::kBlockScales) {
    multiply_scaled<kPairs>(pair_at, done);
  } else {
    TT_UNROLL
    for (int part = 0; part < kFragmentParts; ++part) {
      TT_UNROLL
      for (int index = 0; index < kPairs; ++index) {
        const Pair pair = pair_at(index);
        multiply(pair.sums, pair.a, pair.b, part);
      }
    }
    done();
  }
}

}  // namespace tt
