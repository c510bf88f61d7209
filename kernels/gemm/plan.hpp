#pragma once

#include <optional>

#include "kernels/runtime/family_plan.hpp"
#include "schemas/ops/gemm.hpp"

// What every gemm family's plan takes.
namespace tiletune {

// A row-major matrix as stored, so after any transpose. Strides count elements.
struct MatrixLayout {
  int64_t ld = 0;
  int64_t batch_stride = 0;  // 0 shares one input among the batch.
  int alignment = 16;        // Bytes that the pointer is a multiple of: a power of two, 16 at most.

  auto operator<=>(const MatrixLayout&) const = default;
};

// Every config that applies to a problem takes every layout, by a slower route where it must.
struct GemmLayout {
  MatrixLayout a;
  MatrixLayout b;
  MatrixLayout d;
  std::optional<MatrixLayout> c;  // Absent when beta is 0, and then C is never read.

  auto operator<=>(const GemmLayout&) const = default;
};

// D = alpha * scale_a * scale_b * (A B) + beta * C, in f32 and rounded once. C has D's type, and may be D.
// For i32 output, alpha and beta are whole numbers and the arithmetic is exact modulo 2^32. For i8
// output the result is rounded to nearest even and saturated.
struct GemmOperands {
  const void* a = nullptr;
  const void* b = nullptr;
  const void* c = nullptr;
  void* d = nullptr;
  float alpha = 1;
  float beta = 0;
  // On the device, for 8-bit floats; null is 1. Scales::tensor: one value each. Scales::row: [g, m] and [g,
  // n].
  const float* scale_a = nullptr;
  const float* scale_b = nullptr;
};

using GemmLauncher = Launcher<GemmOperands>;

template <class Config>
using GemmPlan = FamilyPlan<GemmProblem, Config, GemmLayout, GemmOperands>;

}  // namespace tiletune
