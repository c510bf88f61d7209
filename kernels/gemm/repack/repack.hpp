#pragma once

#include "kernels/gemm/plan.hpp"
#include "kernels/gemm/repack/params.h"

namespace tiletune {

// A or B, as the caller stored it.
struct StoredOperand {
  DataType type;
  MatrixLayout layout;
  int64_t extent;  // M or N.
  bool k_contiguous;
  int64_t matrices;

  static StoredOperand a_of(const GemmProblem& problem, const GemmLayout& layout) {
    return {problem.a_type, layout.a, problem.m, !problem.trans_a, problem.g};
  }
  static StoredOperand b_of(const GemmProblem& problem, const GemmLayout& layout) {
    return {problem.b_type, layout.b, problem.n, problem.trans_b, problem.b_matrices()};
  }

  // The fast kernels read 8-bit elements only with K contiguous.
  bool needs_transposing() const { return size_of(type) == 1 && !k_contiguous; }
};

// A copy of an operand in scratch memory, transposed if it needs that. Its lines start at multiples of 128
// bytes, and end in zeros up to a multiple of 16.
class Repack {
 public:
  // It adds its own bytes to `scratch_bytes`.
  Repack(const StoredOperand& stored, const GemmProblem& problem, size_t& scratch_bytes);

  const MatrixLayout& layout() const { return layout_; }
  KernelSource source() const;

  // Queues the copy by the function that `source` compiles to, and returns where it will be.
  const void* launch(Device& device, Function function, const void* stored, const Scratch& scratch,
                     Stream stream) const;

 private:
  tt::RepackParams params_;  // Without the pointers.
  MatrixLayout layout_;
  bool transposes_;
  size_t scratch_offset_;
};

}  // namespace tiletune
