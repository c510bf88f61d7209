#pragma once

#include <cstdint>

#include "kernels/space/cpu_tiles.hpp"

namespace tiletune::cpu {

// `baseline` is 128-bit vectors, which every 64-bit processor has. `avx2` includes FMA and F16C.
enum class Isa { baseline, avx2, avx512 };

Isa best_isa();

// A block of the left operand in f32, row-major or column-major.
struct LeftBlock {
  const float* data;
  int64_t row_stride;
  int64_t depth_stride;
};

// sums[rows, columns] = (or, with `add`, +=) left[rows, depth] * right[depth, columns]. `right` is dense.
struct MicroKernel {
  using Function = void(const LeftBlock& left, const float* right, int depth, float* sums, int64_t sums_ld,
                        bool add);

  Function* run;
  int rows;
  int columns;
};

// The tile must be one of kRegisterTiles.
MicroKernel micro_kernel(RegisterTile tile, Isa isa = best_isa());

}  // namespace tiletune::cpu
