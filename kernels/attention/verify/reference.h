#pragma once

#include "kernels/verify/tensor.h"

namespace verify {

// Of one block of the device's reference.
constexpr int kAttentionSlots = 64;
constexpr int kAttentionColumns = 128;

// A slot is one query that has a reference. Each head has `rows_per_head` of them, and heads follow each
// other.
struct AttentionReferenceParams {
  Tensor q;                  // [g, heads_q, seq_q, dim_qk]
  Tensor k;                  // [g, heads_kv, seq_k, dim_qk]
  Tensor v;                  // [g, heads_kv, seq_k, dim_v]
  Tensor score_scale, bias;  // [g, heads_q, seq_q, seq_k]; absent without data.
  const int* key_lengths;
  double scale, v_scale;  // With the inputs' own scales multiplied in.
  int causal, align_bottom;
  Index window;
  Index rows_per_head;
  const int* row_of_slot;  // Null if every row has a slot.
  float* out;              // [slots, dim_v]
  float* lse;              // [slots]
  float*
      weight_norm;  // [slots]: the 2-norm of the softmax, which an output's rounding noise is in step with.
};

struct KeyRange {
  Index first, end;
};

TILETUNE_ANYWHERE Index row_of(const AttentionReferenceParams& params, Index slot) {
  return params.row_of_slot == nullptr ? slot - divide(slot, params.rows_per_head) * params.rows_per_head
                                       : params.row_of_slot[slot];
}

TILETUNE_ANYWHERE KeyRange visible_keys(const AttentionReferenceParams& params, Index batch, Index row) {
  Index length = params.key_lengths == nullptr ? params.k.rows : params.key_lengths[batch];
  length = length < 0 ? 0 : (length > params.k.rows ? params.k.rows : length);
  const Index position = params.align_bottom != 0 ? row + length - params.q.rows : row;
  const Index end = params.causal != 0 && position < length ? position + 1 : length;
  const Index first = params.window != 0 && position >= params.window ? position - params.window + 1 : 0;
  return first < end ? KeyRange{first, end} : KeyRange{0, 0};
}

TILETUNE_ANYWHERE double score_of(const AttentionReferenceParams& params, Index batch, Index head, Index row,
                                  Index key, double product) {
  double score = product * params.scale;
  if (params.score_scale.data != nullptr) {
    score *= load(params.score_scale, offset_of(params.score_scale, batch, head, row, key));
  }
  if (params.bias.data != nullptr) score += load(params.bias, offset_of(params.bias, batch, head, row, key));
  return score;
}

}  // namespace verify
