#pragma once

namespace tt {

// TMA's description of a tensor. The driver encodes it, and a kernel takes it as a __grid_constant__.
struct alignas(128) TensorMap {
  unsigned char opaque[128];
};

// A tensor's map for loads that may end a box after any row. TMA's own bounds allow that only at the tensor's
// end. So the rows' dimension is kBoundedRows long, and a box of which n rows are wanted starts n rows before
// its end: the others are out of bounds. Two more dimensions move the box to the right place:
//
//   (kBoundedRows - n) * row + end * step + kBoundedRows * (2^34 - row) = end * step - n * row, modulo 2^64
//
// Here `row` is the rows' stride, and `end` is the position after the last wanted row. Positions are `step`
// bytes apart, and cover both the tensor's rows and its fourth dimension.
struct BoundedMap {
  TensorMap map;
  int row_step;  // In positions.
  int outer_step;
};
constexpr int kBoundedRows = 1 << 30;

}  // namespace tt
