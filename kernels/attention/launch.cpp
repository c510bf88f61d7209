#include "kernels/attention/launch.hpp"

#include <algorithm>

#include "kernels/attention/kernels.hpp"
#include "kernels/runtime/family_dispatch.hpp"

namespace tiletune {
namespace {

HeadsLayout dense(int64_t heads, int64_t rows, int64_t columns, bool transposed) {
  return {.ld = transposed ? rows : columns,
          .head_stride = rows * columns,
          .batch_stride = heads * rows * columns};
}

AttentionLayout packed_layout(const AttentionProblem& p) {
  const auto tokens = [](int64_t heads, int64_t columns, int64_t page_size) {
    return HeadsLayout{
        .ld = heads * columns, .head_stride = columns, .batch_stride = page_size * heads * columns};
  };
  const auto longest = [&](int64_t mean) { return mean * std::min(kLongestOverMean, p.g); };
  const bool decodes = p.seq_q <= kLongestDecodeStep && p.seq_q < p.seq_k;
  return {.q = tokens(p.heads_q, p.dim_qk, 0),
          .k = tokens(p.heads_kv, p.dim_qk, p.page_size),
          .v = tokens(p.heads_kv, p.shared_kv ? p.dim_qk : p.dim_v, p.page_size),
          .out = tokens(p.heads_q, p.dim_v, 0),
          .sequences = {.query_tokens = p.g * p.seq_q,
                        .key_tokens = p.g * (p.is_paged() ? ceil_div(p.seq_k, p.page_size) + 1 : p.seq_k),
                        .most_queries = decodes ? p.seq_q : longest(p.seq_q),
                        .most_keys = longest(p.seq_k),
                        .table_stride = p.is_paged() ? ceil_div(longest(p.seq_k), p.page_size) : 0}};
}

}  // namespace

AttentionLayout dense_layout(const AttentionProblem& problem) {
  if (problem.packed) return packed_layout(problem);
  const HeadsLayout keys = dense(problem.heads_kv, problem.dim_qk, problem.seq_k, problem.trans_k);
  const HeadsLayout scores = dense(problem.heads_q, problem.seq_q, problem.seq_k, false);
  return {
      .q = dense(problem.heads_q, problem.seq_q, problem.dim_qk, problem.trans_q),
      .k = keys,
      .v = problem.shared_kv ? keys : dense(problem.heads_kv, problem.seq_k, problem.dim_v, problem.trans_v),
      .out = dense(problem.heads_q, problem.seq_q, problem.dim_v, problem.trans_out),
      .score_scale = scores,
      .bias = dense(problem.heads_q, problem.seq_q, problem.seq_k, problem.trans_bias),
      .mask = scores};
}

std::optional<std::string> why_layout_refused(const AttentionProblem& problem, std::string_view perfconfig,
                                              const AttentionLayout& layout) {
  return FamilyDispatch<AttentionKernels>::why_layout_refused(problem, perfconfig, layout);
}

std::vector<KernelSource> kernel_sources(const Target& target, const AttentionProblem& problem,
                                         std::string_view perfconfig, const AttentionLayout& layout) {
  return FamilyDispatch<AttentionKernels>::sources(target, problem, perfconfig, layout);
}

std::unique_ptr<AttentionLauncher> prepare(Device& device, const AttentionProblem& problem,
                                           std::string_view perfconfig, const AttentionLayout& layout) {
  return FamilyDispatch<AttentionKernels>::prepare(device, problem, perfconfig, layout);
}

}  // namespace tiletune
