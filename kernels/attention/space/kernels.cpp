#include "kernels/attention/kernels.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tiletune {
namespace {

std::optional<std::string> why_no_attention_kernel(const Problem& problem) {
  const auto& attention = problem.as<AttentionProblem>();
  constexpr int64_t kWidestHead = 576;
  constexpr int64_t kMostTokens = int64_t{1} << 30;
  if (attention.look_back > 0) {
    return "the built-in attention has no window that ends at the last key (-sliding_window_look_back); "
           "-sliding_window_size gives one that ends at each query";
  }
  const bool narrow_inputs = attention.type == DataType::i8 || is_fp8(attention.type);
  const bool types_fit = narrow_inputs
                             ? size_of(attention.out_type) == 2
                             : is_plain_float(attention.type) && attention.out_type == attention.type;
  if (!types_fit) {
    return fmt::format("the built-in kernels have no attention of {} to {}", to_string(attention.type),
                       to_string(attention.out_type));
  }
  if (std::max(attention.dim_qk, attention.dim_v) > kWidestHead) {
    return fmt::format("the built-in attention takes head dimensions up to {}", kWidestHead);
  }
  if (attention.heads_q % attention.heads_kv != 0) return "-num_heads_q is not a multiple of -num_heads_kv";
  if (attention.packed &&
      static_cast<double>(attention.g) * std::max(attention.seq_q, attention.seq_k) > kMostTokens)
    return fmt::format("the built-in attention takes up to {} packed tokens", kMostTokens);
  return why_too_long({attention.g, attention.heads_q, attention.seq_q, attention.seq_k});
}

}  // namespace

const OperationSpace& AttentionKernels::space() {
  static const OperationSpace space{
      .op = attention_op(),
      .prefix = "attn:",
      .v1_fields = {"block_q", "block_k", "block_dv", "waves", "qk_instruction", "pv_instruction", "stages",
                    "split_kv", "pack_heads", "waves_per_eu", "cluster", "schedule", "overlap"},
      .families = erase_types(Families()),
      .why_declined = why_no_attention_kernel};
  return space;
}

}  // namespace tiletune
