#pragma once

#include "kernels/gemm/cdna/copies.h"
#include "kernels/gemm/cdna/sides.h"

namespace tt {

// An operand's block scales travel with its steps, through the same stages and behind the same waits: one for
// each row of the tile and slice. Loads straight to registers would get waits from the compiler, which does
// not count CDNA4's direct loads and would drain them. Lanes have whole addresses, so any strides will do.
// Without block scales it does nothing.
template <class Side>
class ScaleCopy {
  static constexpr u32 kCount = Side::kRows * kSlices;
  static constexpr u32 kRoundBytes = sizeof(float) * kThreads;

 public:
  static constexpr int kLoads = form::kBlockScales ? rounds_for(kCount) : 0;
  static constexpr u32 kBytes = kLoads * kRoundBytes;
  using Held = u32[larger(kLoads, 1)];

  // `first_byte` is their place in the first stage.
  TT_DEVICE ScaleCopy(const Side& side, Range depths, u32 first_byte)
      : block_stride_(side.scales.depth_stride),
        last_block_(static_cast<u32>(depths.size - 1) / kScaleBlock),
        first_lane_(wave_index() * kWaveSize) {
    TT_UNROLL
    for (int i = 0; i < kLoads; ++i)
      starts_[i] = side.scales_of(index(i) % Side::kRows) + depths.first / kScaleBlock * block_stride_;
    if constexpr (kLoads > 0) place_ = in_register(first_byte + sizeof(float) * Side::first_summed_row());
  }

  // Slices past the end hold zeros, and get the last block's scales.
  TT_DEVICE void fetch(Held& held, u8* shared, u32 place, u32 step) const {
    TT_UNROLL
    for (int i = 0; i < kLoads; ++i) {
      const u32 slice = kSlices > 1 ? index(i) / Side::kRows : 0;
      const float* scale = starts_[i] + smaller(step * kSlices + slice, last_block_) * block_stride_;
      if constexpr (kIsCdna4) {
        load_word_directly(shared, place + i * kRoundBytes + sizeof(float) * first_lane_, scale);
      } else {
        held[i] = bit_cast<u32>(*scale);
      }
    }
  }

  TT_DEVICE void put(const Held& held, u8* place) const {
    TT_UNROLL
    for (int i = 0; i < kLoads; ++i)
      store_words<4>(place + i * kRoundBytes + sizeof(float) * thread_index(), &held[i]);
  }

  TT_DEVICE float read(const u8* stage, int fragment, int slice) const {
    u32 word = 0;
    if constexpr (kLoads > 0)
      load_words<4>(&word, stage + place_ + sizeof(float) * (slice * Side::kRows + fragment * kFragmentRows));
    return bit_cast<float>(word);
  }

 private:
  // Spare lanes all load the last scale, which costs less than spread addresses would.
  static TT_DEVICE u32 index(int round) {
    return smaller<u32>(thread_index() + round * kThreads, kCount - 1);
  }

  i64 block_stride_;
  u32 last_block_;
  u32 first_lane_;
  u32 place_ = 0;
  const float* starts_[larger(kLoads, 1)] = {};
};

}  // namespace tt
