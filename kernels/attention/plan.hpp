#pragma once

#include "kernels/runtime/family_plan.hpp"
#include "schemas/ops/attention.hpp"

// What every attention family's plan takes.
namespace tiletune {

// One row-major matrix per batch entry and head, as stored, so after any transpose. Strides count elements.
struct HeadsLayout {
  int64_t ld = 0;  // The scores' scale and bias may have any stride 0, to broadcast.
  int64_t head_stride = 0;
  int64_t batch_stride = 0;
  int alignment = 16;  // Bytes that the pointer is a multiple of: a power of two, 16 at most.

  auto operator<=>(const HeadsLayout&) const = default;
};

// Every config that applies to a problem takes every layout that `why_layout_refused` lets through.
struct AttentionLayout {
  HeadsLayout q;
  HeadsLayout k;
  HeadsLayout v;
  HeadsLayout out;
  HeadsLayout score_scale;  // [seq_q, seq_k]
  HeadsLayout bias;         // [seq_q, seq_k], or the reverse with trans_bias.

  auto operator<=>(const AttentionLayout&) const = default;
};

// out = softmax(mask(scale * q_scale * k_scale * (Q K) * score_scale + bias)) V * v_scale.
//
// Query head h reads key head h / (heads_q / heads_kv). With L keys (key_lengths[batch], clamped to
// 0..seq_k, or else seq_k), query i stands at position p = i + L - seq_q for CausalAlign::bottom, and
// else at p = i. It sees key j if j < L, if j <= p under `causal`, and if j > p - sliding_window under a
// window. A row that sees no key, or whose scores are all -infinity, is 0 and has an lse of -infinity.
// Keys and values past L may hold anything, NaN included. The result is always merged, whatever the
// problem's split_kv.
struct AttentionOperands {
  const void* q = nullptr;
  const void* k = nullptr;
  const void* v = nullptr;
  void* out = nullptr;
  float* lse = nullptr;                  // Dense [g, heads_q, seq_q], natural logarithm; with return_lse.
  const void* score_scale = nullptr;     // Of out_type; with with_scale.
  const void* bias = nullptr;            // Of out_type; with with_bias.
  const int32_t* key_lengths = nullptr;  // On the device, [g]; optional.
  float scale = 1;
  // On the device, one value each, for i8 and 8-bit floats; null is 1.
  const float* q_scale = nullptr;
  const float* k_scale = nullptr;
  const float* v_scale = nullptr;
};

using AttentionLauncher = Launcher<AttentionOperands>;

template <class Config>
using AttentionPlan = FamilyPlan<AttentionProblem, Config, AttentionLayout, AttentionOperands>;

}  // namespace tiletune
