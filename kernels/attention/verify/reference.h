#pragma once

#include "kernels/verify/tensor.h"

namespace verify {

// Of one block of the device's reference.
constexpr int kAttentionSlots = 64;
constexpr int kAttentionColumns = 128;

// A batch entry, or a packed sequence. A slot is one query that has a reference. Each of the sequence's heads
// has `rows_per_head` of them, and heads follow each other.
struct ReferenceSequence {
  int batch;  // 0 in a packed problem.
  int first_query, queries;
  int first_key;  // With pages, where its own start in the list of pages.
  int keys;
  int rows_per_head;
  Index first_slot;
};

// Up to kAttentionSlots slots of each key head of a sequence.
struct ReferenceTile {
  int sequence, skipped_slots;
};

struct AttentionReferenceParams {
  Tensor q;                        // [g, heads_q, seq_q, dim_qk], or with all tokens in one batch entry.
  Tensor k;                        // [g, heads_kv, seq_k, dim_qk], likewise, or with a page in each.
  Tensor v;                        // As `k`, with dim_v columns.
  Tensor score_scale, bias, mask;  // [g, heads_q, seq_q, seq_k]; absent without data.
  const ReferenceSequence* sequences;
  Index sequence_count;
  const ReferenceTile* tiles;
  const int* pages;       // Null without pages.
  const float* sinks;     // Null without sinks.
  double scale, v_scale;  // With the inputs' own scales multiplied in.
  double softcap;         // 0 is none.
  int causal, align_bottom;
  Index window;
  const int* row_of_slot;  // Counts from the sequence's first query.
  float* out;              // [slots, dim_v]
  float* lse;              // [slots]
  // [slots]: the 2-norm of the keys' weights, which an output's rounding noise is in step with. A sink has no
  // value, so it adds none.
  float* weight_norm;
};

struct KeyRange {
  Index first, end;
};

TILETUNE_ANYWHERE KeyRange visible_keys(const AttentionReferenceParams& params,
                                        const ReferenceSequence& sequence, Index row) {
  const Index position = params.align_bottom != 0 ? row + sequence.keys - sequence.queries : row;
  const Index end = params.causal != 0 && position < sequence.keys ? position + 1 : sequence.keys;
  const Index first = params.window != 0 && position >= params.window ? position - params.window + 1 : 0;
  return first < end ? KeyRange{first, end} : KeyRange{0, 0};
}

TILETUNE_ANYWHERE Index query_offset(const AttentionReferenceParams& params,
                                     const ReferenceSequence& sequence, Index head, Index row) {
  return offset_of(params.q, sequence.batch, head, sequence.first_query + row, 0);
}

// Where a key's row starts in `tensor`, which is K or V.
TILETUNE_ANYWHERE Index key_offset(const AttentionReferenceParams& params, const Tensor& tensor,
                                   const ReferenceSequence& sequence, Index head, Index key) {
  if (params.pages == nullptr) return offset_of(tensor, sequence.batch, head, sequence.first_key + key, 0);
  const Index page = divide(key, tensor.rows);
  return offset_of(tensor, params.pages[sequence.first_key + page], head, key - page * tensor.rows, 0);
}

TILETUNE_ANYWHERE bool is_masked(const AttentionReferenceParams& params, Index batch, Index head, Index row,
                                 Index key) {
  return params.mask.data != nullptr &&
         load_code(params.mask, offset_of(params.mask, batch, head, row, key)) == 0;
}

// The host and devices each bring their own tanh.
template <class Tanh>
TILETUNE_ANYWHERE double score_of(const AttentionReferenceParams& params, Index batch, Index head, Index row,
                                  Index key, double product, const Tanh& tanh) {
  double score = product * params.scale;
  if (params.score_scale.data != nullptr) {
    score *= load(params.score_scale, offset_of(params.score_scale, batch, head, row, key));
  }
  if (params.softcap != 0) score = params.softcap * tanh(score / params.softcap);
  if (params.bias.data != nullptr) score += load(params.bias, offset_of(params.bias, batch, head, row, key));
  return score;
}

}  // namespace verify
