#include "kernels/attention/verify/reference_plan.hpp"

#include <algorithm>

#include "kernels/verify/compare.h"
#include "kernels/verify/fill.h"

namespace tiletune {
namespace {

using verify::ReferenceSequence;

void add_batch_entries(const AttentionProblem& p, const AttentionSetup& setup, ReferencePlan& plan) {
  const auto keys = static_cast<int>(p.seq_k);
  for (int batch = 0; batch < p.g; ++batch) {
    plan.sequences.push_back(
        {.batch = batch,
         .queries = static_cast<int>(p.seq_q),
         .keys = setup.key_lengths.empty() ? keys : std::clamp(setup.key_lengths.at(batch), 0, keys)});
  }
}

void add_packed_sequences(const AttentionProblem& p, const SequenceBounds& bounds, const PackedBatch& batch,
                          ReferencePlan& plan) {
  if (std::ssize(batch.query_starts) != p.g + 1) throw std::logic_error("the batch must have g sequences");
  const tt::PackedSequences packed =
      packed_sequences({.key_lengths = batch.key_lengths.data(),
                        .query_starts = batch.query_starts.data(),
                        .key_starts = p.is_paged() ? nullptr : batch.key_starts.data(),
                        .block_table = batch.block_table.data()},
                       bounds);
  for (int index = 0; index < p.g; ++index) {
    const tt::Sequence at = packed.at(index);
    plan.sequences.push_back({.first_query = at.first_query,
                              .queries = at.queries,
                              .first_key = p.is_paged() ? static_cast<int>(plan.pages.size()) : at.first_key,
                              .keys = at.keys});
    for (int page = 0; p.is_paged() && page * p.page_size < at.keys; ++page)
      plan.pages.push_back(packed.page_of(index, page));
  }
}

// One row from each of several equal ranges, to cover every query tile. The first and last rows are always
// included.
int64_t sampled_row(const ReferenceSequence& sequence, int64_t range, uint64_t random) {
  if (range == sequence.rows_per_head - 1) return sequence.queries - 1;
  if (range == 0) return 0;
  const int64_t first = range * sequence.queries / sequence.rows_per_head;
  const int64_t end = (range + 1) * sequence.queries / sequence.rows_per_head;
  return first + static_cast<int64_t>(random % (end - first));
}

std::vector<RowRun> gaps_between(std::vector<RowRun> used, const verify::Tensor& tensor) {
  std::ranges::sort(used);
  std::vector<RowRun> gaps;
  auto run = used.begin();
  for (int64_t batch = 0; batch < tensor.batches; ++batch) {
    int64_t row = 0;
    for (; run != used.end() && run->batch == batch; ++run) {
      if (run->first > row) gaps.push_back({batch, row, run->first});
      row = std::max(row, run->end);
    }
    if (row < tensor.rows) gaps.push_back({batch, row, tensor.rows});
  }
  return gaps;
}

}  // namespace

ReferencePlan plan_reference(const AttentionProblem& p, const SequenceBounds& bounds,
                             const AttentionSetup& setup, int64_t sampled_rows) {
  ReferencePlan plan;
  if (p.packed) {
    add_packed_sequences(p, bounds, setup.batch.value(), plan);
  } else {
    add_batch_entries(p, setup, plan);
  }
  const int64_t rows = p.packed ? bounds.query_tokens : p.seq_q;
  plan.slot_of_line.assign((p.packed ? 1 : p.g) * p.heads_q * rows, verify::kUnwrittenLine);
  const auto lines_of = [&](const ReferenceSequence& sequence, int64_t head) {
    return std::span(plan.slot_of_line)
        .subspan((sequence.batch * p.heads_q + head) * rows + sequence.first_query, sequence.queries);
  };
  bool queries_are_shared = false;
  for (int64_t index = 0; index < p.g; ++index) {
    const ReferenceSequence& sequence = plan.sequences[index];
    queries_are_shared |=
        std::ranges::count(lines_of(sequence, 0), verify::kUnwrittenLine) < sequence.queries;
    for (int64_t head = 0; head < p.heads_q; ++head) {
      std::ranges::fill(lines_of(sequence, head),
                        index == setup.nan_sequence ? verify::kUnjudgedLine : verify::kFiniteLine);
    }
  }
  if (setup.nan_sequence) plan.sequences.erase(plan.sequences.begin() + *setup.nan_sequence);

  for (int index = 0; index < std::ssize(plan.sequences); ++index) {
    ReferenceSequence& sequence = plan.sequences[index];
    const int64_t wanted = std::max(sequence.queries * sampled_rows / p.seq_q, kFewestSampledRows);
    sequence.rows_per_head = static_cast<int>(std::min<int64_t>(wanted, sequence.queries));
    sequence.first_slot = std::ssize(plan.row_of_slot);
    for (int64_t head = 0; head < p.heads_q; ++head) {
      const std::span<int32_t> lines = lines_of(sequence, head);
      for (int64_t range = 0; range < sequence.rows_per_head; ++range) {
        const int64_t slot = std::ssize(plan.row_of_slot);
        const int64_t row = sampled_row(sequence, range, verify::random_bits(setup.seed, slot));
        plan.row_of_slot.push_back(static_cast<int32_t>(row));
        lines[row] = static_cast<int32_t>(slot);
      }
    }
    const int64_t per_key_head = p.heads_q / p.heads_kv * sequence.rows_per_head;
    for (int skipped = 0; skipped < per_key_head; skipped += verify::kAttentionSlots)
      plan.tiles.push_back({index, skipped});
  }
  if (queries_are_shared) std::ranges::fill(plan.slot_of_line, verify::kUnjudgedLine);
  return plan;
}

std::vector<RowRun> unused_queries(const ReferencePlan& plan, const verify::Tensor& q) {
  std::vector<RowRun> used;
  used.reserve(plan.sequences.size());
  for (const ReferenceSequence& each : plan.sequences)
    used.push_back({each.batch, each.first_query, each.first_query + each.queries});
  return gaps_between(std::move(used), q);
}

std::vector<RowRun> unused_keys(const ReferencePlan& plan, const verify::Tensor& k) {
  std::vector<RowRun> used;
  for (const ReferenceSequence& each : plan.sequences) {
    if (plan.pages.empty()) {
      used.push_back({each.batch, each.first_key, each.first_key + each.keys});
      continue;
    }
    for (int64_t key = 0; key < each.keys; key += k.rows)
      used.push_back(
          {plan.pages[each.first_key + key / k.rows], 0, std::min<int64_t>(each.keys - key, k.rows)});
  }
  return gaps_between(std::move(used), k);
}

}  // namespace tiletune
