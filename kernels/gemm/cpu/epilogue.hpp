#pragma once

#include "kernels/gemm/cpu/convert.hpp"
#include "kernels/gemm/plan.hpp"

namespace tiletune::cpu {

// Part of a row of the product.
struct RowPart {
  int64_t batch;
  int64_t b_matrix;  // The batch entry too, or else the group.
  int64_t row;
  int64_t column;
  int columns;
};

// From sums to elements of D. It refers to its arguments, and lasts for one launch.
class RowEpilogue {
 public:
  // `buffer` has room for the floats of a part.
  RowEpilogue(const GemmProblem& problem, const GemmLayout& layout, const GemmOperands& operands,
              float* buffer);

  // Scales the sums, unless the scales are in blocks, and adds the bias.
  void apply_linear(const RowPart& part, float* sums) const;
  // Both rows come from apply_linear. With gating, `gates` are multiplied by `values`; else those are not
  // read.
  void store(const RowPart& part, float* gates, const float* values) const;
  // For an i32 output. The sums hold the bits of integers.
  void store_exact(const RowPart& part, const float* sums) const;

 private:
  int64_t byte_offset(const RowPart& part, const MatrixLayout& layout) const;
  const void* c_at(const RowPart& part) const;  // Null if C is not read.
  void* d_at(const RowPart& part) const;
  void add(const void* addends, float factor, int count, float* sums) const;

  const GemmProblem& problem_;
  const GemmLayout& layout_;
  const GemmOperands& operands_;
  ScaleLayout scale_a_, scale_b_;
  bool applies_scales_;
  int64_t element_bytes_;
  Widen* widen_;  // Both are null for an i32 output.
  Narrow* narrow_;
  float* buffer_;
};

}  // namespace tiletune::cpu
