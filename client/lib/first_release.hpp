#pragma once

#include <tiletune/tiletune.h>

#include <cstddef>

// The C structs as they were first released. Programs in use have these numbers compiled in, so they never
// change.
//
// A struct grows at its end, by a multiple of 8 bytes and with no padding: an older caller leaves padding
// uninitialized, so a later field could not take its place.
namespace tiletune {

template <class Struct>
inline constexpr std::nullptr_t kFirstSize =
    nullptr;  // So that a struct which is not listed does not compile.
template <>
inline constexpr size_t kFirstSize<tiletune_gemm_desc> = 192;
template <>
inline constexpr size_t kFirstSize<tiletune_gemm_args> = 72;
template <>
inline constexpr size_t kFirstSize<tiletune_attention_desc> = 296;
template <>
inline constexpr size_t kFirstSize<tiletune_attention_args> = 112;
template <>
inline constexpr size_t kFirstSize<tiletune_query> = 40;

// These are embedded in other structs, so they can never grow.
static_assert(sizeof(tiletune_tensor) == 32);
static_assert(sizeof(tiletune_scale_strides) == 24);
// Nor can tiletune_field, which comes in arrays.
static_assert(sizeof(tiletune_field) == 32);

#define TILETUNE_PIN(type, field, offset, bytes) \
  static_assert(offsetof(type, field) == (offset) && sizeof(type::field) == (bytes))

TILETUNE_PIN(tiletune_tensor, type, 0, 4);
TILETUNE_PIN(tiletune_tensor, transposed, 4, 4);
TILETUNE_PIN(tiletune_tensor, ld, 8, 8);
TILETUNE_PIN(tiletune_tensor, head_stride, 16, 8);
TILETUNE_PIN(tiletune_tensor, batch_stride, 24, 8);

TILETUNE_PIN(tiletune_gemm_desc, size, 0, 8);
TILETUNE_PIN(tiletune_gemm_desc, device, 8, 8);
TILETUNE_PIN(tiletune_gemm_desc, perfconfig, 16, 8);
TILETUNE_PIN(tiletune_gemm_desc, g, 24, 8);
TILETUNE_PIN(tiletune_gemm_desc, m, 32, 8);
TILETUNE_PIN(tiletune_gemm_desc, n, 40, 8);
TILETUNE_PIN(tiletune_gemm_desc, k, 48, 8);
TILETUNE_PIN(tiletune_gemm_desc, a, 56, 32);
TILETUNE_PIN(tiletune_gemm_desc, b, 88, 32);
TILETUNE_PIN(tiletune_gemm_desc, c, 120, 32);
TILETUNE_PIN(tiletune_gemm_desc, d, 152, 32);
TILETUNE_PIN(tiletune_gemm_desc, fast_accum, 184, 4);
TILETUNE_PIN(tiletune_gemm_desc, row_scales, 188, 4);

TILETUNE_PIN(tiletune_gemm_args, size, 0, 8);
TILETUNE_PIN(tiletune_gemm_args, alpha, 8, 4);
TILETUNE_PIN(tiletune_gemm_args, beta, 12, 4);
TILETUNE_PIN(tiletune_gemm_args, stream, 16, 8);
TILETUNE_PIN(tiletune_gemm_args, a, 24, 8);
TILETUNE_PIN(tiletune_gemm_args, b, 32, 8);
TILETUNE_PIN(tiletune_gemm_args, c, 40, 8);
TILETUNE_PIN(tiletune_gemm_args, d, 48, 8);
TILETUNE_PIN(tiletune_gemm_args, scale_a, 56, 8);
TILETUNE_PIN(tiletune_gemm_args, scale_b, 64, 8);

TILETUNE_PIN(tiletune_attention_desc, size, 0, 8);
TILETUNE_PIN(tiletune_attention_desc, device, 8, 8);
TILETUNE_PIN(tiletune_attention_desc, perfconfig, 16, 8);
TILETUNE_PIN(tiletune_attention_desc, g, 24, 8);
TILETUNE_PIN(tiletune_attention_desc, heads_q, 32, 8);
TILETUNE_PIN(tiletune_attention_desc, heads_kv, 40, 8);
TILETUNE_PIN(tiletune_attention_desc, seq_q, 48, 8);
TILETUNE_PIN(tiletune_attention_desc, seq_k, 56, 8);
TILETUNE_PIN(tiletune_attention_desc, dim_qk, 64, 8);
TILETUNE_PIN(tiletune_attention_desc, dim_v, 72, 8);
TILETUNE_PIN(tiletune_attention_desc, q, 80, 32);
TILETUNE_PIN(tiletune_attention_desc, k, 112, 32);
TILETUNE_PIN(tiletune_attention_desc, v, 144, 32);
TILETUNE_PIN(tiletune_attention_desc, out, 176, 32);
TILETUNE_PIN(tiletune_attention_desc, score_scale, 208, 32);
TILETUNE_PIN(tiletune_attention_desc, bias, 240, 32);
TILETUNE_PIN(tiletune_attention_desc, sliding_window, 272, 8);
TILETUNE_PIN(tiletune_attention_desc, causal, 280, 4);
TILETUNE_PIN(tiletune_attention_desc, align_bottom, 284, 4);
TILETUNE_PIN(tiletune_attention_desc, return_lse, 288, 8);

TILETUNE_PIN(tiletune_attention_args, size, 0, 8);
TILETUNE_PIN(tiletune_attention_args, scale, 8, 8);
TILETUNE_PIN(tiletune_attention_args, stream, 16, 8);
TILETUNE_PIN(tiletune_attention_args, q, 24, 8);
TILETUNE_PIN(tiletune_attention_args, k, 32, 8);
TILETUNE_PIN(tiletune_attention_args, v, 40, 8);
TILETUNE_PIN(tiletune_attention_args, out, 48, 8);
TILETUNE_PIN(tiletune_attention_args, lse, 56, 8);
TILETUNE_PIN(tiletune_attention_args, score_scale, 64, 8);
TILETUNE_PIN(tiletune_attention_args, bias, 72, 8);
TILETUNE_PIN(tiletune_attention_args, key_lengths, 80, 8);
TILETUNE_PIN(tiletune_attention_args, q_scale, 88, 8);
TILETUNE_PIN(tiletune_attention_args, k_scale, 96, 8);
TILETUNE_PIN(tiletune_attention_args, v_scale, 104, 8);

TILETUNE_PIN(tiletune_query, size, 0, 8);
TILETUNE_PIN(tiletune_query, problem, 8, 8);
TILETUNE_PIN(tiletune_query, arch, 16, 8);
TILETUNE_PIN(tiletune_query, kernels, 24, 8);
TILETUNE_PIN(tiletune_query, cus, 32, 4);
TILETUNE_PIN(tiletune_query, chiplets, 36, 4);

TILETUNE_PIN(tiletune_answer, perfconfig, 0, 8);
TILETUNE_PIN(tiletune_answer, match, 8, 8);
TILETUNE_PIN(tiletune_answer, warning, 16, 8);
TILETUNE_PIN(tiletune_answer, stale, 24, 4);

#undef TILETUNE_PIN

}  // namespace tiletune
