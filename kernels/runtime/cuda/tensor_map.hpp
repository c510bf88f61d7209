#pragma once

#include <array>
#include <cstdint>

#include "kernels/arch/tensor_map.h"

namespace tiletune::cuda {

// A tensor of four dimensions, the contiguous one first, and the box that one TMA copy moves. Loads fill
// what lies outside the tensor with zeros, and stores drop it.
struct TiledTensor {
  int element_bytes = 0;
  std::array<int64_t, 4> sizes{1, 1, 1, 1};
  std::array<int64_t, 3> strides{};  // Of the last three dimensions, in elements; unused where the size is 1.
  std::array<int, 4> box{1, 1, 1, 1};
  bool swizzled = true;  // The 128-byte swizzle.
  // Whether several blocks read the same data. If so, L2 fetches 256 bytes at a time. Data that is streamed
  // once is faster with 128.
  bool is_reread = true;

  // Whether TMA can take these strides, given a pointer that is a multiple of `alignment` bytes.
  bool fits_tma(int alignment) const;
  void encode(tt::TensorMap& map, const void* base) const;
  // Whether a BoundedMap's positions fit in an int. They do in any tensor of less than 32 GiB.
  bool fits_bounded_map() const;
  void encode(tt::BoundedMap& bounded, const void* base) const;
};

}  // namespace tiletune::cuda
