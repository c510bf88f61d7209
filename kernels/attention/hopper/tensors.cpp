#include "kernels/attention/hopper/tensors.hpp"

#include <algorithm>

namespace tiletune {
namespace {

bool is_aligned(const HeadsLayout& layout, int element_bytes) {
  const auto fits = [&](int64_t stride) { return stride >= 0 && stride * element_bytes % 16 == 0; };
  return layout.alignment >= 16 && fits(layout.ld) && fits(layout.head_stride) && fits(layout.batch_stride);
}

bool has_aligned_rows(const HeadsLayout& layout, DataType type) {
  return layout.ld > 0 && is_aligned(layout, size_of(type));
}

}  // namespace

cuda::TiledTensor heads_tensor(DataType type, const HeadsLayout& layout, std::array<int64_t, 4> sizes,
                               int box_rows, int box_heads) {
  const auto [batches, heads, rows, columns] = sizes;
  return {.element_bytes = size_of(type),
          .sizes = {columns, layout.ld == 0 ? 1 : rows, layout.head_stride == 0 ? 1 : heads,
                    layout.batch_stride == 0 ? 1 : batches},
          .strides = {layout.ld, layout.head_stride, layout.batch_stride},
          .box = {128 / size_of(type), layout.ld == 0 ? 1 : box_rows, layout.head_stride == 0 ? 1 : box_heads,
                  1}};
}

unsigned char axes_of(const cuda::TiledTensor& tensor) {
  return (tensor.sizes[2] > 1 ? 1 : 0) | (tensor.sizes[3] > 1 ? 2 : 0);
}

void set_operands(tt::hopper::AttentionParams& params, const AttentionProblem& problem,
                  const AttentionOperands& operands, const AttentionExtent& extent) {
  const SequenceBounds& bounds = extent.layout.sequences;
  const HeadsLayout& out = extent.layout.out;
  params.output = {.out = operands.out,
                   .lse = problem.return_lse ? operands.lse : nullptr,
                   .ld = out.ld,
                   .head_stride = out.head_stride,
                   .batch_stride = out.batch_stride,
                   .heads = static_cast<int>(problem.heads_q),
                   .queries = static_cast<int>(problem.packed ? bounds.query_tokens : problem.seq_q)};
  params.key_lengths = operands.key_lengths;
  params.q_scale = operands.q_scale;
  params.k_scale = operands.k_scale;
  params.v_scale = operands.v_scale;
  params.scale = operands.scale;
  params.keys = static_cast<int>(extent.seq_k);
  const int64_t longest = problem.packed ? std::max(bounds.most_queries, bounds.most_keys)
                                         : std::max(problem.seq_q, extent.seq_k);
  params.window = problem.sliding_window < longest ? static_cast<int>(problem.sliding_window) : 0;
  params.causal = problem.causal;
  params.bottom_aligned = problem.causal_align == CausalAlign::bottom;
  params.heads_per_key_head = tt::Divisor::of(problem.heads_q / problem.heads_kv);
  params.softcap = operands.softcap;
  params.sinks = operands.sinks;
}

LaunchShape attention_helper_shape(int64_t blocks) {
  return {.grid_x = static_cast<unsigned>(blocks),
          .threads = tt::hopper::kAttentionHelperThreads,
          .overlaps_previous = true};
}

std::optional<std::string> why_tma_refuses(const AttentionProblem& problem, const AttentionLayout& layout,
                                           int tile_heads) {
  if (tile_heads > 1 && layout.q.head_stride == 0) return "heads in one tile need queries of their own";
  if (has_aligned_rows(layout.q, problem.type) && has_aligned_rows(layout.k, problem.key_type()) &&
      has_aligned_rows(layout.v, problem.value_type()) && has_aligned_rows(layout.out, problem.out_type) &&
      (!problem.with_bias || is_aligned(layout.bias, size_of(problem.out_type))) &&
      (!problem.with_mask || is_aligned(layout.mask, 1))) {
    return std::nullopt;
  }
  return "the Hopper kernels need pointers and strides that are multiples of 16 bytes";
}

}  // namespace tiletune
