#include "kernels/attention/launch.hpp"

#include <array>

#include "kernels/space/applicable.hpp"

namespace tiletune {
namespace {

constexpr std::array kPlans{&kCpuAttentionPlan, &kPortableAttentionPlan, &kHopperAttentionPlan};

HeadsLayout dense(int64_t heads, int64_t rows, int64_t columns, bool transposed) {
  return {.ld = transposed ? rows : columns,
          .head_stride = rows * columns,
          .batch_stride = heads * rows * columns};
}

bool is_aligned(const HeadsLayout& layout, DataType type) {
  const int64_t elements = 16 / size_of(type);
  return layout.alignment >= 16 && layout.ld > 0 && layout.head_stride >= 0 && layout.batch_stride >= 0 &&
         layout.ld % elements == 0 && layout.head_stride % elements == 0 &&
         layout.batch_stride % elements == 0;
}

AttentionProblem require_launchable(const Target& target, const AttentionProblem& problem,
                                    const AttentionConfig& config, const AttentionLayout& layout) {
  const AttentionProblem resolved = require_applicable(target, problem, config);
  if (const auto reason = why_layout_refused(resolved, config, layout)) throw InputError(*reason);
  return resolved;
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

std::optional<std::string> why_layout_refused(const AttentionProblem& problem, const AttentionConfig& config,
                                              const AttentionLayout& layout) {
  if (config.family != kHopperFamily) return std::nullopt;
  if (config.pack_heads != 0 && layout.q.head_stride == 0) return "pack_heads needs each head's own queries";
  if ((is_aligned(layout.q, problem.type) && is_aligned(layout.k, problem.type) &&
       is_aligned(layout.v, problem.value_type()) && is_aligned(layout.out, problem.out_type))) {
    return std::nullopt;
  }
  return "the Hopper family needs pointers and strides that are multiples of 16 bytes";
}

std::vector<KernelSource> kernel_sources(const Target& target, const AttentionProblem& problem,
                                         const AttentionConfig& config, const AttentionLayout& layout) {
  const AttentionProblem resolved = require_launchable(target, problem, config, layout);
  return kPlans[config.family]->sources(target, resolved, config, layout);
}

std::unique_ptr<AttentionLauncher> prepare(Device& device, const AttentionProblem& problem,
                                           const AttentionConfig& config, const AttentionLayout& layout) {
  const AttentionProblem resolved = require_launchable(device.info().target, problem, config, layout);
  return kPlans[config.family]->prepare(device, resolved, config, layout);
}

}  // namespace tiletune
