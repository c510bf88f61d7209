#include "kernels/attention/launch.hpp"

#include "kernels/attention/kernels.hpp"
#include "kernels/runtime/family_dispatch.hpp"

namespace tiletune {
namespace {

HeadsLayout dense(int64_t heads, int64_t rows, int64_t columns, bool transposed) {
  return {.ld = transposed ? rows : columns,
          .head_stride = rows * columns,
          .batch_stride = heads * rows * columns};
}

}  // namespace

AttentionLayout dense_layout(const AttentionProblem& problem) {
  return {.q = dense(problem.heads_q, problem.seq_q, problem.dim_qk, problem.trans_q),
          .k = dense(problem.heads_kv, problem.dim_qk, problem.seq_k, problem.trans_k),
          .v = dense(problem.heads_kv, problem.seq_k, problem.dim_v, problem.trans_v),
          .out = dense(problem.heads_q, problem.seq_q, problem.dim_v, problem.trans_out),
          .score_scale = dense(problem.heads_q, problem.seq_q, problem.seq_k, false),
          .bias = dense(problem.heads_q, problem.seq_q, problem.seq_k, problem.trans_bias)};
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
