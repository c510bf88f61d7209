#pragma once

namespace tt {

// TMA's description of a tensor. The driver encodes it, and a kernel takes it as a __grid_constant__.
struct alignas(128) TensorMap {
  unsigned char opaque[128];
};

// A tensor's map for loads that may end a box after any row, which TMA's own bounds allow only at the
// tensor's end. Its dimensions are:
// 1. The columns.
// 2. kBoundedRows rows. A box of which n rows are wanted starts n before their end, so the rest are out of
// bounds.
// 3. The tensor's third dimension.
// 4. A position among its rows and its fourth dimension, which is given as that of the box's end.
// 5. One that takes kBoundedRows rows off the address, by overflowing it.
struct BoundedMap {
  TensorMap map;
  int row_step;  // In positions.
  int outer_step;
};
constexpr int kBoundedRows = 1 << 30;

}  // namespace tt
