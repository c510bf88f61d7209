#include "client/lib/precompile.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "client/lib/attention_growth.hpp"
#include "client/lib/lookup.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {
namespace {

template <class ProblemType, class Layout>
void add_sources(const DeviceInfo& device, const ProblemType& problem, const Layout& layout,
                 PlannedSources& planned) {
  const Choice choice = look_up(device, problem, layout);
  if (!choice.warning.empty()) planned.warning = choice.warning;
  std::ranges::move(kernel_sources(device.target, problem, choice.perfconfig, layout),
                    std::back_inserter(planned.sources));
}

// A packed problem gets the bounds that a sweep times.
tiletune_attention_desc contiguous_desc(const AttentionProblem& p) {
  const auto tensor = [](DataType type, bool transposed, bool is_present = true) {
    return is_present ? tiletune_tensor{.type = code_of(type), .transposed = transposed} : tiletune_tensor{};
  };
  const SequenceBounds bounds = dense_layout(p).sequences;
  return {.g = p.g,
          .heads_q = p.heads_q,
          .heads_kv = p.heads_kv,
          .seq_q = p.seq_q,
          .seq_k = p.seq_k,
          .dim_qk = p.dim_qk,
          .dim_v = p.dim_v,
          .q = tensor(p.type, p.trans_q),
          .k = tensor(p.key_type(), !p.trans_k),
          .v = tensor(p.value_type(), p.trans_v),
          .out = tensor(p.out_type, p.trans_out),
          .score_scale = tensor(p.out_type, false, p.with_scale),
          .bias = tensor(p.out_type, p.trans_bias, p.with_bias),
          .sliding_window = p.sliding_window,
          .causal = p.causal,
          .align_bottom = p.causal_align == CausalAlign::bottom,
          .return_lse = p.return_lse,
          .mask = tensor(DataType::i8, false, p.with_mask),
          .softcap = p.softcap,
          .sinks = p.sinks,
          .shared_kv = p.shared_kv,
          .packed = p.packed,
          .page_size = p.page_size,
          .query_tokens = bounds.query_tokens,
          .key_tokens = bounds.key_tokens,
          .max_query_len = bounds.most_queries,
          .max_key_len = bounds.most_keys,
          .table_stride = bounds.table_stride};
}

// As Python copies a small bias or mask.
tiletune_attention_desc with_padded_scores(tiletune_attention_desc desc) {
  for (tiletune_tensor* tensor : {&desc.score_scale, &desc.bias, &desc.mask}) {
    if (tensor->type != TILETUNE_ABSENT && tensor->transposed == 0) tensor->ld = round_up(desc.seq_k, 16);
  }
  return desc;
}

void add_attention_sources(const DeviceInfo& device, const AttentionProblem& problem,
                           PlannedSources& planned) {
  const tiletune_attention_desc exact = contiguous_desc(problem);
  // Python gives no mean lengths, and rounds every description.
  tiletune_attention_desc unrounded = exact;
  if (problem.packed) unrounded.seq_q = unrounded.seq_k = 0;
  for (const tiletune_attention_desc& desc :
       {exact, rounded_desc(device, unrounded), rounded_desc(device, with_padded_scores(unrounded))}) {
    const DescribedAttention described(desc);
    add_sources(device, described.problem, described.layout, planned);
  }
}

}  // namespace

PlannedSources planned_sources(const DeviceInfo& device, const Problem& problem) {
  const Problem resolved = on_arch(problem, device.target.arch);
  if (const auto reason = why_declined(resolved)) throw InputError(*reason);
  PlannedSources planned;
  if (op_of(resolved) == attention_op()) {
    add_attention_sources(device, resolved.as<AttentionProblem>(), planned);
  } else if (op_of(resolved) == gemm_op()) {
    add_sources(device, resolved.as<GemmProblem>(), dense_layout(resolved.as<GemmProblem>()), planned);
  } else {
    throw InputError(fmt::format("libtiletune does not launch {}", to_string(op_of(resolved))));
  }
  return planned;
}

}  // namespace tiletune
