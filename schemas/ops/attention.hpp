#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "schemas/problem.hpp"

namespace tiletune {

Op attention_op();

enum class CausalAlign { top, bottom };

// Untransposed, one head's row-major shapes are Q[seq_q, dim_qk], K[dim_qk, seq_k], V[seq_k, dim_v] and
// O[seq_q, dim_v], so the usual K layout is trans_k. With i8, Q and K are i8 and V is f16.
struct AttentionProblem {
  DataType type = DataType::f16;
  DataType out_type = DataType::f16;  // Usually `type`; f16 for i8, and bf16 for 8-bit floats.
  bool trans_q = false;
  bool trans_k = true;
  bool trans_v = false;
  bool trans_out = false;
  bool causal = false;
  CausalAlign causal_align = CausalAlign::top;
  bool return_lse = false;
  int64_t split_kv = 1;
  int64_t g = 1;
  int64_t seq_q = 1;
  int64_t seq_k = 1;
  int64_t heads_q = 1;
  int64_t heads_kv = 1;
  int64_t dim_qk = 1;
  int64_t dim_v = 1;
  bool with_scale = false;  // An elementwise factor on the scores.
  bool with_bias = false;
  bool trans_bias = false;
  int64_t sliding_window = 0;  // 0 is none.
  // rocMLIR's window: every query sees the last valid key and this many before it. 0 is none. It differs from
  // `sliding_window`, which moves with the query, and the built-in kernels decline it.
  int64_t look_back = 0;
  Fusion fusion;

  // rocMLIR has none of the rest.

  // Sequences of different lengths lie end to end. `g` counts them, `seq_q` and `seq_k` are their mean
  // lengths, and masks align to the bottom.
  bool packed = false;
  int64_t page_size = 0;            // Above 0, a packed problem's keys and values are in pages.
  std::optional<DataType> kv_type;  // 8-bit floats for the keys and values, under 16-bit queries.
  bool softcap = false;
  bool sinks = false;
  bool shared_kv = false;  // V is the first dim_v columns of K.
  bool with_mask = false;  // A boolean for each score.

  Op op() const { return attention_op(); }
  bool is_paged() const { return page_size > 0; }
  DataType key_type() const { return kv_type.value_or(type); }
  DataType value_type() const { return type == DataType::i8 ? DataType::f16 : key_type(); }
  auto operator<=>(const AttentionProblem&) const = default;
};

inline constexpr int64_t kSmallestPage = 16;
// A packed problem with up to this many queries, and more keys, stands for a step of decoding: all of its
// sequences have the same number of queries.
inline constexpr int64_t kLongestDecodeStep = 16;
// The lengths that a sweep gives a packed problem stay within this many times their mean.
inline constexpr int64_t kLongestOverMean = 3;

// Why the flags cannot go together, if they cannot.
std::optional<std::string> why_senseless(const AttentionProblem& attention);

// The output type where -out_datatype is omitted.
DataType usual_attention_output(DataType input);

}  // namespace tiletune
