#pragma once

#include "kernels/attention/verify/reference.h"
#include "kernels/attention/verify/setup.hpp"

namespace tiletune {

// Where each sequence lies once its numbers are clamped, and which of its queries get a reference.
struct ReferencePlan {
  std::vector<verify::ReferenceSequence> sequences;  // Without the one that holds NaN.
  std::vector<int32_t> pages;
  std::vector<verify::ReferenceTile> tiles;
  std::vector<int32_t> row_of_slot;
  std::vector<int32_t> slot_of_line;  // For each line of the output. See `CompareParams::reference_line`.
};

// A head gets `sampled_rows` slots for each seq_q queries. In a packed problem the setup must have its batch.
ReferencePlan plan_reference(const AttentionProblem& problem, const SequenceBounds& bounds,
                             const AttentionSetup& setup, int64_t sampled_rows);

// Rows of one batch entry or page, in every head.
struct RowRun {
  int64_t batch, first, end;

  auto operator<=>(const RowRun&) const = default;
};

// The rows of Q, and of K or V, that no sequence of the plan has.
std::vector<RowRun> unused_queries(const ReferencePlan& plan, const verify::Tensor& q);
std::vector<RowRun> unused_keys(const ReferencePlan& plan, const verify::Tensor& k);

inline constexpr int64_t kFewestSampledRows = 4;

}  // namespace tiletune
