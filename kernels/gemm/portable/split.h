#pragma once

#include "kernels/gemm/portable/shape.h"

namespace tt {

// Split-K. Every part stores its sums as its threads hold them, and the last to arrive adds them all in the
// order of K, so the result does not depend on which that is. True in that block.
TT_DEVICE bool gather_parts(WaveSums& sums, const Params& params, u32 tile, u8* shared) {
  // Wider moves would tie FMA's sums to registers in the banks of their operands.
  constexpr int kMove = Mma::kDepth == 1 ? 1 : 4;
  constexpr int kSums = kStepsM * kStepsN * kLaneSums;
  constexpr int kSumStride = 4 * kThreads;
  u8* part_sums =
      params.partial_sums + i64{tile} * params.parts * kSums * kSumStride + 4 * kMove * thread_index();
  u8* own_sums = part_sums + i64{block_y()} * kSums * kSumStride;
  TT_UNROLL
  for (int first = 0; first < kSums; first += kMove) {
    Mma::Sums& held = sums[first / kLaneSums / kStepsN][first / kLaneSums % kStepsN];
    u32 words[kMove];
    TT_UNROLL
    for (int i = 0; i < kMove; ++i) {
      words[i] = bit_cast<u32>(Mma::Sum(held[first % kLaneSums + i]));
      held[first % kLaneSums + i] = 0;
    }
    store_words<4 * kMove>(own_sums + first * kSumStride, words);
  }
  if (!arrives_last(params.counters + tile, params.parts, reinterpret_cast<int*>(shared))) return false;

  // A batch at a time, which bounds the registers that loads in flight take.
  constexpr int kBatch = smaller(lowest_bit(kSums), 64);
  TT_UNROLL
  for (int batch = 0; batch < kSums; batch += kBatch) {
    TT_NO_UNROLL
    for (int part = 0; part < params.parts; ++part) {
      TT_UNROLL
      for (int first = batch; first < batch + kBatch; first += kMove) {
        Mma::Sums& held = sums[first / kLaneSums / kStepsN][first / kLaneSums % kStepsN];
        u32 words[kMove];
        load_words<4 * kMove>(words, part_sums + i64{part} * kSums * kSumStride + first * kSumStride);
        TT_UNROLL
        for (int i = 0; i < kMove; ++i) {
          held[first % kLaneSums + i] = add(held[first % kLaneSums + i], bit_cast<Mma::Sum>(words[i]));
        }
      }
    }
  }
  return true;
}

}  // namespace tt
