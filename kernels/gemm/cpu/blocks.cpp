#include "kernels/gemm/cpu/blocks.hpp"

#include <cstring>
#include <utility>

#include "kernels/space/target.hpp"

namespace tiletune::cpu {
namespace {

constexpr int kLineFloats = 16;
constexpr int kQuad = 4;

using Quad [[gnu::vector_size(kQuad * sizeof(float))]] = float;
using Columns = float[kQuad][kDeepestCpuBlock + kLineFloats];

void interleave(const Columns& columns, int depth, float* to, int to_ld) {
  int k = 0;
  for (; k + kQuad <= depth; k += kQuad) {
    Quad in[kQuad];
    for (int i = 0; i < kQuad; ++i) std::memcpy(&in[i], &columns[i][k], sizeof(Quad));
    const Quad low01 = __builtin_shufflevector(in[0], in[1], 0, 4, 1, 5);
    const Quad low23 = __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5);
    const Quad high01 = __builtin_shufflevector(in[0], in[1], 2, 6, 3, 7);
    const Quad high23 = __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7);
    const Quad out[kQuad] = {__builtin_shufflevector(low01, low23, 0, 1, 4, 5),
                             __builtin_shufflevector(low01, low23, 2, 3, 6, 7),
                             __builtin_shufflevector(high01, high23, 0, 1, 4, 5),
                             __builtin_shufflevector(high01, high23, 2, 3, 6, 7)};
    for (int i = 0; i < kQuad; ++i) std::memcpy(to + (k + i) * to_ld, &out[i], sizeof(Quad));
  }
  for (; k < depth; ++k) {
    for (int i = 0; i < kQuad; ++i) to[k * to_ld + i] = columns[i][k];
  }
}

// A block's rows are too short and too far apart for the hardware prefetcher.
void prefetch(const std::byte* line, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += kLineFloats * sizeof(float)) __builtin_prefetch(line + at);
}

void pack_transposed_right(int width, const MatrixView& matrix, int depth, int columns, float* buffer) {
  Widen* const widen = widener(matrix.type);
  alignas(64) Columns widened;
  for (int first = 0; first < round_up(columns, width); first += kQuad) {
    for (int i = 0; i < kQuad; ++i) {
      const int ahead = first + i + 2 * kQuad;
      if (ahead < columns) prefetch(matrix.at(0, ahead), depth * size_of(matrix.type));
      if (first + i < columns) {
        widen(matrix.at(0, first + i), depth, widened[i]);
      } else {
        std::fill_n(widened[i], depth, 0.0F);
      }
    }
    interleave(widened, depth, buffer + first / width * width * depth + first % width, width);
  }
}

}  // namespace

int64_t pitch_for(int64_t columns) { return (ceil_div(columns, kLineFloats) | 1) * kLineFloats; }

int64_t left_floats(const MicroKernel& kernel, int rows, int depth) {
  const int64_t padded = round_up(rows, kernel.rows);
  return std::max(padded * pitch_for(depth), depth * pitch_for(padded));
}

int64_t right_floats(const MicroKernel& kernel, int depth, int columns) {
  return depth * round_up(columns, kernel.columns);
}

int64_t sums_ld(const MicroKernel& kernel, int columns) {
  return pitch_for(round_up(columns, kernel.columns));
}

int64_t sums_floats(const MicroKernel& kernel, int rows, int columns) {
  return round_up(rows, kernel.rows) * sums_ld(kernel, columns);
}

LeftBlock pack_left(const MicroKernel& kernel, const MatrixView& matrix, int rows, int depth, float* buffer) {
  Widen* const widen = widener(matrix.type);
  const int64_t padded = round_up(rows, kernel.rows);
  if (matrix.transposed) {
    const int64_t pitch = pitch_for(padded);
    for (int k = 0; k < depth; ++k) {
      widen(matrix.at(0, k), rows, buffer + k * pitch);
      std::fill_n(buffer + k * pitch + rows, padded - rows, 0.0F);
    }
    return {buffer, 1, pitch};
  }
  const int64_t pitch = pitch_for(depth);
  for (int row = 0; row < rows; ++row) {
    if (row + kQuad < rows) prefetch(matrix.at(row + kQuad, 0), depth * size_of(matrix.type));
    widen(matrix.at(row, 0), depth, buffer + row * pitch);
  }
  std::fill(buffer + rows * pitch, buffer + padded * pitch, 0.0F);
  return {buffer, pitch, 1};
}

void pack_right(const MicroKernel& kernel, const MatrixView& matrix, int depth, int columns, float* buffer) {
  const int width = kernel.columns;
  if (matrix.transposed) return pack_transposed_right(width, matrix, depth, columns, buffer);
  Widen* const widen = widener(matrix.type);
  for (int k = 0; k < depth; ++k) {
    if (k + kQuad < depth) prefetch(matrix.at(k + kQuad, 0), columns * size_of(matrix.type));
    for (int first = 0; first < columns; first += width) {
      float* to = buffer + first * depth + k * width;
      const int count = std::min(width, columns - first);
      widen(matrix.at(k, first), count, to);
      std::fill(to + count, to + width, 0.0F);
    }
  }
}

void multiply(const MicroKernel& kernel, const LeftBlock& left, const float* right, BlockShape shape,
              const Sums& sums, bool add) {
  // One panel of the right block stays in L1 while the left block streams past it.
  for (int column = 0; column < shape.columns; column += kernel.columns) {
    for (int row = 0; row < shape.rows; row += kernel.rows) {
      const LeftBlock rows{left.data + row * left.row_stride, left.row_stride, left.depth_stride};
      kernel.run(rows, right + column * shape.depth, shape.depth, sums.row(row) + column, sums.ld, add);
    }
  }
}

int64_t ScratchPlan::reserve(int64_t floats) {
  return std::exchange(floats_, floats_ + round_up(floats, kLineFloats));
}

}  // namespace tiletune::cpu
