#pragma once

#include "kernels/attention/sequences.h"
#include "kernels/runtime/family_plan.hpp"
#include "schemas/ops/attention.hpp"

// What every attention family's plan takes.
namespace tiletune {

// One row-major matrix per batch entry and head, as stored, so after any transpose. Strides count elements.
// In a packed problem `ld` lies between tokens, and `batch_stride` between pages or is unused.
struct HeadsLayout {
  int64_t ld = 0;  // The scores' scale, bias and mask may have any stride 0, to broadcast.
  int64_t head_stride = 0;
  int64_t batch_stride = 0;
  int alignment = 16;  // Bytes that the pointer is a multiple of: a power of two, 16 at most.

  auto operator<=>(const HeadsLayout&) const = default;
};

// What the host knows of a packed problem's sequences. Each number is at least 1, and fits in an int.
struct SequenceBounds {
  int64_t query_tokens = 0;
  int64_t key_tokens = 0;  // With pages, this counts the pages.
  int64_t most_queries = 0;
  int64_t most_keys = 0;
  int64_t table_stride = 0;  // With pages.

  auto operator<=>(const SequenceBounds&) const = default;
};

// Every config that applies to a problem takes every layout that `why_layout_refused` lets through.
struct AttentionLayout {
  HeadsLayout q;
  HeadsLayout k;
  HeadsLayout v;  // With shared_kv, the same as `k`.
  HeadsLayout out;
  HeadsLayout score_scale;  // [seq_q, seq_k]
  HeadsLayout bias;         // [seq_q, seq_k], or the reverse with trans_bias.
  HeadsLayout mask;         // [seq_q, seq_k]
  SequenceBounds sequences;

  auto operator<=>(const AttentionLayout&) const = default;
};

// The sizes and strides of one launch, so that one launcher serves a cache as it grows. Against those that
// the launcher was prepared for:
// - `seq_k`, `query_tokens` and `most_queries` are no greater. `seq_k` is less only where the keys are the
//   rows of K and V, and is unused in a packed problem. The other bounds may be anything.
// - The same strides are 0, and each stride and pointer is at least as aligned, counting up to 16 bytes.
struct AttentionExtent {
  int64_t seq_k = 0;
  AttentionLayout layout;
};

// out = softmax(mask(cap(scale * q_scale * k_scale * (Q K) * score_scale) + bias)) V * v_scale, where cap(x)
// is softcap * tanh(x / softcap) in a problem with a soft cap, and x in any other.
//
// Query head h reads key head h / (heads_q / heads_kv). With L keys (key_lengths[batch], clamped to
// 0..seq_k, or else seq_k), query i stands at position p = i + L - seq_q for CausalAlign::bottom, and
// else at p = i. It sees key j if j < L, if j <= p under `causal`, if j > p - sliding_window under a
// window, and if `mask` is not 0 there. A row that sees no key, or whose scores are all -infinity, is 0 and
// has an lse of -infinity. Keys and values past L may hold anything, NaN included. The result is always
// merged, whatever the problem's split_kv.
//
// A head's sink is one more score in each of its rows, neither scaled nor capped, whose value is 0. The lse
// includes it.
//
// In a packed problem each sequence is such a batch entry, with the seq_q and L of `PackedSequences::at`.
// Nothing outside a sequence's own keys and values affects its result, NaN included. Tokens that belong to no
// sequence are not written.
struct AttentionOperands {
  const void* q = nullptr;
  const void* k = nullptr;
  const void* v = nullptr;  // With shared_kv, the same as `k`.
  void* out = nullptr;
  // With return_lse, the natural logarithm: dense [g, heads_q, seq_q], or packed [heads_q, query_tokens].
  float* lse = nullptr;
  const void* score_scale = nullptr;     // Of out_type; with with_scale.
  const void* bias = nullptr;            // Of out_type; with with_bias.
  const int32_t* key_lengths = nullptr;  // On the device, [g]. Needed with pages, and optional if dense.
  float scale = 1;
  // On the device, one value each, for the operands that have 8 bits; null is 1.
  const float* q_scale = nullptr;
  const float* k_scale = nullptr;
  const float* v_scale = nullptr;
  const uint8_t* mask = nullptr;  // With with_mask.
  float softcap = 0;              // Positive, with softcap.
  const float* sinks = nullptr;   // On the device, [heads_q]; with sinks.
  // On the device, in a packed problem. See `PackedSequences`.
  const int32_t* query_starts = nullptr;
  const int32_t* key_starts = nullptr;
  const int32_t* block_table = nullptr;
  const AttentionExtent* extent = nullptr;  // Null is what the launcher was prepared for.
};

inline tt::PackedSequences packed_sequences(const AttentionOperands& operands, const SequenceBounds& bounds) {
  return {.query_starts = operands.query_starts,
          .key_starts = operands.key_starts,
          .key_lengths = operands.key_lengths,
          .block_table = operands.block_table,
          .table_stride = bounds.table_stride,
          .query_tokens = static_cast<int>(bounds.query_tokens),
          .key_tokens = static_cast<int>(bounds.key_tokens),
          .most_queries = static_cast<int>(bounds.most_queries),
          .most_keys = static_cast<int>(bounds.most_keys)};
}

using AttentionLauncher = Launcher<AttentionOperands>;

template <class Config>
using AttentionPlan = FamilyPlan<AttentionProblem, Config, AttentionLayout, AttentionOperands>;

}  // namespace tiletune
