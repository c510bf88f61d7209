#pragma once

#include <compare>
#include <cstdint>

#include "schemas/ops/gemm.hpp"

namespace tiletune {

Op gemm_gemm_op();

// rocMLIR's fused pair, D = (A B) C. Untransposed, the row-major shapes are A[g, m, k], B[g, k, n],
// C[g, n, o] and D[g, m, o].
struct GemmGemmProblem {
  DataType type = DataType::f16;  // Of A, B, C and the intermediate, which is A B.
  bool trans_a = false;
  bool trans_b = false;
  bool trans_c = false;
  bool trans_out = false;
  int64_t g = 1;
  int64_t m = 1;
  int64_t k = 1;
  int64_t n = 1;
  int64_t o = 1;
  Fusion fusion;

  DataType out_type() const { return usual_gemm_output(type); }
  // The two products, as gemms of their own.
  GemmProblem first() const;
  GemmProblem second() const;

  Op op() const { return gemm_gemm_op(); }
  bool operator==(const GemmGemmProblem&) const = default;
  std::strong_ordering operator<=>(const GemmGemmProblem& other) const;
};

}  // namespace tiletune
