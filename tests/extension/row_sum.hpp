#pragma once

#include <cstdint>

#include "kernels/runtime/family_plan.hpp"
#include "kernels/space/operation_space.hpp"

// A toy operation, which sums each row of a matrix. It is built twice: as it was first released, and with
// LATER_RELEASE, which adds a flag to its problems and a field to one of its families.
namespace tiletune::toy {

Op row_sum_op();

struct RowSumProblem {
  DataType type = DataType::f32;
  int64_t rows = 1;
  int64_t width = 1;
  bool squares = false;  // Only the later release has a flag for it.

  Op op() const { return row_sum_op(); }
  auto operator<=>(const RowSumProblem&) const = default;
};

struct RowSumLayout {};
inline RowSumLayout dense_layout(const RowSumProblem& /*problem*/) { return {}; }

struct RowSumOperands {
  const float* matrix = nullptr;
  float* sums = nullptr;
};

template <class Config>
using RowSumPlan = FamilyPlan<RowSumProblem, Config, RowSumLayout, RowSumOperands>;

// Sums a block of rows at a time, in chunks of columns.
struct ChunkedFamily {
  using ProblemType = RowSumProblem;
  struct Config {
    int block_rows = 0;
    int chunk = 0;
#ifdef LATER_RELEASE
    int backwards = 0;
#endif
  };

  static const FamilySpace<RowSumProblem, Config> space;
  static const RowSumPlan<Config> plan;
};

struct RowSumKernels {
  using Families = TypeList<ChunkedFamily>;
};

}  // namespace tiletune::toy
