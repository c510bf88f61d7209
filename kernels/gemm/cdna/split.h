#pragma once

#include "kernels/gemm/cdna/shape.h"

namespace tt {

// Split-K. Every part stores its sums as its threads hold them, and the last to arrive adds them all in the
// order of K, so the result does not depend on which that is. True in that block.
TT_DEVICE bool gather_parts(WaveSums& sums, const TiledGemmParams& params, u32 tile, u8* shared) {
  constexpr int kCount = kFragmentsM * kFragmentsN;
  constexpr u32 kStride = sizeof(Sums) * kThreads;
  constexpr u32 kPartBytes = kCount * kStride;
  const u32 tile_bytes = params.parts * kPartBytes;
  const Buffer parts{params.partial_sums + u64{tile} * tile_bytes, tile_bytes};
  const u32 own = sizeof(Sums) * thread_index();
  TT_UNROLL
  for (int i = 0; i < kCount; ++i) {
    Sums& held = sums[i / kFragmentsN][i % kFragmentsN];
    store_to<Scope::device>(parts, block_y() * kPartBytes + i * kStride + own, bit_cast<Chunk>(held));
    held = Sums{};
  }
  if (!arrives_last_unfenced(params.counters + tile, params.parts, reinterpret_cast<int*>(shared)))
    return false;

  // Small tiles load several parts at once, as each load takes a trip to memory. Those past the last are
  // zeros.
  constexpr int kLoadsAtOnce = 16;
  constexpr int kPartsAtOnce = larger(kLoadsAtOnce / kCount, 1);
  TT_UNROLL
  for (int first = 0; first < kCount; first += kLoadsAtOnce) {
    TT_NO_UNROLL
    for (u32 start = 0; start < tile_bytes; start += kPartsAtOnce * kPartBytes) {
      TT_UNROLL
      for (int part = 0; part < kPartsAtOnce; ++part) {
        TT_UNROLL
        for (int i = first; i < smaller(first + kLoadsAtOnce, kCount); ++i) {
          const auto loaded = bit_cast<Sums>(
              load_from<16, Scope::device>(parts, start + part * kPartBytes + own, i * kStride));
          Sums& held = sums[i / kFragmentsN][i % kFragmentsN];
          TT_UNROLL
          for (int e = 0; e < 4; ++e) held[e] = add(held[e], loaded[e]);
        }
      }
    }
  }
  return true;
}

}  // namespace tt
