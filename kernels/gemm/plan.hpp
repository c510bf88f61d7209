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

// Where the f32 scales of A or B lie. Strides count elements, and may be 0.
struct ScaleLayout {
  int64_t batch_stride = 0;  // For a grouped B, from one group to the next.
  int64_t line_stride = 0;   // To the next row of A, or the next column (or block of 128 columns) of B.
  int64_t depth_stride = 0;  // To the next block of K.

  auto operator<=>(const ScaleLayout&) const = default;
};

// Every config that applies to a problem takes every layout, by a slower route where it must.
struct GemmLayout {
  MatrixLayout a;
  MatrixLayout b;  // With groups, its batch stride leads from one group's B to the next.
  MatrixLayout d;
  // Absent when beta is 0, and then C is never read. A problem's residual is its C. An ld of 0 repeats a row.
  std::optional<MatrixLayout> c;
  // Absent is dense: see `scale_a_layout` and `scale_b_layout`.
  std::optional<ScaleLayout> scale_a;
  std::optional<ScaleLayout> scale_b;
  int64_t bias_stride = 0;  // From the bias of one B (a batch entry or a group) to that of the next.

  auto operator<=>(const GemmLayout&) const = default;
};

// Dense scales are one value, [g, m] or [g, m, blocks of K].
ScaleLayout scale_a_layout(const GemmProblem& problem, const GemmLayout& layout);
// For each B, dense scales are [n], or blocks in the order of B's own elements. A tensor scale is shared.
ScaleLayout scale_b_layout(const GemmProblem& problem, const GemmLayout& layout);

inline constexpr int kMostGroups = 4096;

// D = epilogue(alpha * scale_a * scale_b * (A B)) + beta * C, in f32 and rounded once. C has D's type, and
// may be D. For i32 output, alpha and beta are whole numbers and the arithmetic is exact modulo 2^32. For i8
// output the result is rounded to nearest even and saturated.
struct GemmOperands {
  const void* a = nullptr;
  const void* b = nullptr;
  const void* c = nullptr;
  void* d = nullptr;
  float alpha = 1;
  float beta = 0;
  // For a problem that `is_scaled`. Null is 1, except that block scales must be there.
  const float* scale_a = nullptr;
  const float* scale_b = nullptr;
  const void* bias = nullptr;  // N contiguous elements of D's type, aligned as one element is.
  // The running totals of the groups' rows. An end counts as at least the one before it (or 0) and at most M.
  // Rows of D past the last end are not written.
  const int32_t* group_ends = nullptr;
};

using GemmLauncher = Launcher<GemmOperands>;

template <class Config>
using GemmPlan = FamilyPlan<GemmProblem, Config, GemmLayout, GemmOperands>;

}  // namespace tiletune
