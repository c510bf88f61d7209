#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "schemas/problem.hpp"

namespace tiletune {

Op gemm_op();

// What one f32 scale covers: a whole operand, a row of A or column of B, or 1x128 of A and 128x128 of B.
enum class Scales { tensor, row, block };
inline constexpr int kScaleBlock = 128;

enum class Activation { none, relu, gelu, gelu_tanh, silu };

// What follows the product, in this order.
struct Epilogue {
  bool bias = false;  // Adds a vector of N.
  Activation activation = Activation::none;
  bool gated = false;     // The first N/2 columns are activated, and multiplied by the other N/2.
  bool residual = false;  // Adds a matrix of D's shape.

  auto operator<=>(const Epilogue&) const = default;
};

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
  Scales scales = Scales::tensor;  // For 8-bit floats. i8 may have row scales.
  std::optional<BlockScaling> block_scaling;
  Fusion fusion;
  Epilogue epilogue;
  int64_t groups = 0;  // If not 0, g is 1, and A's rows are this many runs, each with its own B.

  bool is_grouped() const { return groups != 0; }
  int64_t b_matrices() const { return is_grouped() ? groups : g; }
  int64_t out_columns() const { return epilogue.gated ? n / 2 : n; }
  bool is_scaled() const { return is_fp8(a_type) || scales != Scales::tensor; }

  Op op() const { return gemm_op(); }
  double flops() const { return 2.0 * g * m * n * k; }
  auto operator<=>(const GemmProblem&) const = default;
};

// Without those of fusions. Operations that are computed as a gemm build on these.
Attributes gemm_shape_attributes(const GemmProblem& gemm);

// Names the flags that contradict each other, if any do.
std::optional<std::string> why_senseless(const GemmProblem& gemm);

// The output type where -out_datatype is omitted.
DataType usual_gemm_output(DataType input);

}  // namespace tiletune
