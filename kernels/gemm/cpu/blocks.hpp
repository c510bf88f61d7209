#pragma once

#include <cstddef>

#include "kernels/gemm/cpu/convert.hpp"

// Products of cache-sized blocks, from which the CPU gemm and attention are built.
namespace tiletune::cpu {

// An input matrix in its own type. `ld` separates its rows, or its columns if it is transposed.
struct MatrixView {
  const void* data;
  DataType type;
  int64_t ld;
  bool transposed;

  const std::byte* at(int64_t row, int64_t column) const {
    const int64_t offset = transposed ? column * ld + row : row * ld + column;
    return static_cast<const std::byte*>(data) + offset * size_of(type);
  }
  MatrixView from(int64_t row, int64_t column) const { return {at(row, column), type, ld, transposed}; }
  MatrixView shifted(int64_t elements) const {
    return {static_cast<const std::byte*>(data) + elements * size_of(type), type, ld, transposed};
  }
};

// The size of the next block, when `left` elements remain.
inline int clipped(int block, int64_t left) { return static_cast<int>(std::min<int64_t>(block, left)); }

// A buffer's row stride, in floats: an odd number of cache lines, since power-of-two strides cause cache
// conflicts.
int64_t pitch_for(int64_t columns);

// Buffer sizes for pack_left and pack_right, in floats. Both pad with zeros to whole register tiles.
int64_t left_floats(const MicroKernel& kernel, int rows, int depth);
int64_t right_floats(const MicroKernel& kernel, int depth, int columns);
LeftBlock pack_left(const MicroKernel& kernel, const MatrixView& matrix, int rows, int depth, float* buffer);
// `depth` is at most kDeepestCpuBlock.
void pack_right(const MicroKernel& kernel, const MatrixView& matrix, int depth, int columns, float* buffer);

// The accumulator buffer of a product, padded to whole register tiles.
struct Sums {
  float* data;
  int64_t ld;

  float* row(int64_t index) const { return data + index * ld; }
};

int64_t sums_ld(const MicroKernel& kernel, int columns);
int64_t sums_floats(const MicroKernel& kernel, int rows, int columns);

struct BlockShape {
  int rows, columns, depth;
};

void multiply(const MicroKernel& kernel, const LeftBlock& left, const float* right, BlockShape shape,
              const Sums& sums, bool add);

// Lays buffers out in scratch memory, each on a cache line.
class ScratchPlan {
 public:
  // The buffer's offset, in floats.
  int64_t reserve(int64_t floats);
  size_t bytes() const { return floats_ * sizeof(float); }

 private:
  int64_t floats_ = 0;
};

}  // namespace tiletune::cpu
