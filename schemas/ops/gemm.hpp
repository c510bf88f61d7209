#pragma once

#include <cstdint>
#include <optional>

#include "schemas/problem.hpp"

namespace tiletune {

Op gemm_op();

enum class Scales { tensor, row };

// rocMLIR's -scaledGemm. It is carried for imports and users' runners; the built-in kernels decline it.
struct BlockScaling {
  DataType a_type = DataType::f32;
  DataType b_type = DataType::f32;
  bool trans_a = false;
  bool trans_b = false;

  auto operator<=>(const BlockScaling&) const = default;
};

// Untransposed, the row-major shapes are A[g, m, k], B[g, k, n] and D[g, m, n].
struct GemmProblem {
  DataType a_type = DataType::f16;
  DataType b_type = DataType::f16;  // Differs from a_type only between 8-bit floats.
  DataType out_type = DataType::f16;
  bool trans_a = false;
  bool trans_b = false;
  bool trans_out = false;
  int64_t g = 1;
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;
  bool fast_accum = false;         // 8-bit floats only.
  Scales scales = Scales::tensor;  // 8-bit floats only.
  std::optional<BlockScaling> block_scaling;
  Fusion fusion;

  Op op() const { return gemm_op(); }
  double flops() const { return 2.0 * g * m * n * k; }
  auto operator<=>(const GemmProblem&) const = default;
};

// Without those of fusions. Operations that are computed as a gemm build on these.
Attributes gemm_shape_attributes(const GemmProblem& gemm);

// The output type where -out_datatype is omitted.
DataType usual_gemm_output(DataType input);

}  // namespace tiletune
