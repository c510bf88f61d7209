#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "kernels/arch/portable_source.hpp"
#include "kernels/attention/launch.hpp"
#include "kernels/attention/portable/family.hpp"
#include "kernels/attention/portable/packed_grid.hpp"
#include "kernels/attention/portable/params.h"
#include "kernels/attention/portable/space/resources.hpp"

namespace tiletune {
namespace portable {
namespace {

KernelSource source_of(const Target& target, const AttentionProblem& problem,
                       const PortableAttentionConfig& config, const AttentionLayout& layout) {
  const AttentionResources needs = attention_resources(target, problem, config);
  const auto vector_of = [&](DataType type, const HeadsLayout& at, int64_t line_length,
                             bool has_pages = false) {
    const bool has_batches = problem.packed ? has_pages : problem.g > 1;
    return widest_vector(
        type, at.alignment,
        {line_length, at.ld, problem.heads_q > 1 ? at.head_stride : 0, has_batches ? at.batch_stride : 0});
  };
  const int out_vector =
      problem.trans_out ? 1 : std::min(vector_of(problem.out_type, layout.out, problem.dim_v), 4);
  const std::string constants = prelude(
      target, config.waves_per_eu,
      {
          {"q_type", problem.type},
          {"k_type", problem.key_type()},
          {"v_type", problem.value_type()},
          {"out_type", problem.out_type},
          {"qk_operand_type", needs.qk.left},
          {"weight_type", needs.pv.left},
          {"v_operand_type", needs.pv.right},
          {"trans_k", problem.trans_k},
          {"trans_v", problem.trans_v},
          {"with_scale", problem.with_scale},
          {"with_bias", problem.with_bias},
          {"with_mask", problem.with_mask},
          {"softcap", problem.softcap},
          {"sinks", problem.sinks},
          {"packed_sequences", problem.packed},
          {"page_shift", page_shift(problem)},
          {"shares_tile", needs.shares_tile},
          {"q_vector", problem.trans_q ? 1 : vector_of(problem.type, layout.q, problem.dim_qk)},
          {"k_vector", vector_of(problem.key_type(), layout.k,
                                 problem.trans_k ? problem.dim_qk : problem.seq_k, problem.is_paged())},
          {"v_vector", vector_of(problem.value_type(), layout.v,
                                 problem.trans_v ? problem.seq_k : problem.dim_v, problem.is_paged())},
          {"out_vector", out_vector},
          {"block_q", config.block_q},
          {"block_k", config.block_k},
          {"block_dv", needs.block_dv},
          {"tile_depth", needs.tile_depth},
          {"queries", static_cast<int>(needs.queries)},
          {"waves", config.waves},
          {"key_waves", needs.key_waves},
          {"column_waves", needs.column_waves},
          {"pack_heads", config.pack_heads},
          {"instruction_size", needs.qk.size},
          {"qk_depth", needs.qk.depth},
          {"qk_pack", needs.qk_pack},
          {"pv_depth", needs.pv.depth},
          {"pv_pack", needs.pv_pack},
          {"stages", config.stages},
          {"shared_bytes", needs.shared_bytes},
      });
  return compose_source("portable_attention", constants, {"kernels/attention/portable/attention.hip"});
}

tt::HeadsTensor tensor_at(const void* data, DataType type, const HeadsLayout& layout, bool transposed) {
  const int64_t size = size_of(type);
  return {.data = static_cast<const unsigned char*>(data),
          .batch_bytes = layout.batch_stride * size,
          .head_bytes = layout.head_stride * size,
          .row_bytes = transposed ? size : layout.ld * size,
          .column_bytes = transposed ? layout.ld * size : size};
}

tt::PortableAttentionParams fixed_params(const AttentionProblem& problem,
                                         const PortableAttentionConfig& config, const AttentionGrid& grid) {
  return {
      .seq_q = static_cast<int>(problem.seq_q),
      .dim_qk = static_cast<int>(problem.dim_qk),
      .dim_v = static_cast<int>(problem.dim_v),
      .heads_q = static_cast<int>(problem.heads_q),
      .group = static_cast<int>(problem.heads_q / problem.heads_kv),
      .packed = static_cast<int>(grid.packed),
      .causal = problem.causal ? 1 : 0,
      .align_bottom = problem.causal_align == CausalAlign::bottom ? 1 : 0,
      .window = static_cast<int>(std::min<int64_t>(problem.sliding_window, std::numeric_limits<int>::max())),
      .parts = config.split_kv,
      .row_tiles = static_cast<unsigned>(grid.row_tiles),
      .column_tiles = static_cast<unsigned>(grid.column_tiles)};
}

class PortableAttention final : public AttentionLauncher {
 public:
  PortableAttention(Device& device, const AttentionProblem& problem, const PortableAttentionConfig& config,
                    const AttentionLayout& layout)
      : device_(device), problem_(problem), prepared_{problem.seq_k, layout} {
    const Target& target = device.info().target;
    const AttentionResources needs = attention_resources(target, problem, config);
    grid_ = attention_grid(problem, config);
    share_blocks_ = problem.heads_q / grid_.packed * grid_.column_tiles;
    const int64_t widest = problem.packed ? share_blocks_ : std::max(grid_.units, grid_.tiles());
    if (widest > std::numeric_limits<uint32_t>::max()) {
      throw InputError("the problem has more than 2^32 heads or tiles");
    }
    params_ = fixed_params(problem, config, grid_);
    shape_ = launch_shape(target, needs.threads, needs.shared_bytes, problem.packed ? 1 : config.split_kv);
    if (problem.packed) {
      tiling_ = {problem.g, grid_.packed, config.block_q, config.split_kv, share_blocks_, layout.sequences};
      if (tiling_.splits())
        scratch_bytes_ = tiling_.shares(layout.sequences) * share_blocks_ * needs.partial_bytes;
    } else if (config.split_kv > 1) {
      scratch_bytes_ = grid_.units * grid_.tiles() * config.split_kv * needs.partial_bytes;
    }
    function_ = device.kernel(source_of(target, problem, config, layout)).function;
  }

  size_t scratch_bytes() const override { return scratch_bytes_; }

  void launch(const AttentionOperands& operands, const Scratch& scratch, Stream stream) const override {
    tt::PortableAttentionParams params = params_;
    const auto& [seq_k, layout] = operands.extent != nullptr ? *operands.extent : prepared_;
    const AttentionProblem& p = problem_;
    params.q = tensor_at(operands.q, p.type, layout.q, p.trans_q);
    params.k = tensor_at(operands.k, p.key_type(), layout.k, !p.trans_k);
    params.v = tensor_at(operands.v, p.value_type(), layout.v, p.trans_v);
    params.out = tensor_at(operands.out, p.out_type, layout.out, p.trans_out);
    params.score_scale = tensor_at(operands.score_scale, p.out_type, layout.score_scale, false);
    params.bias = tensor_at(operands.bias, p.out_type, layout.bias, p.trans_bias);
    params.mask = tensor_at(operands.mask, DataType::i8, layout.mask, false);
    params.seq_k = static_cast<int>(seq_k);
    params.lse = p.return_lse ? operands.lse : nullptr;
    params.key_lengths = operands.key_lengths;
    if (size_of(p.type) == 1) params.q_scale = operands.q_scale;
    if (size_of(p.key_type()) == 1) {
      params.k_scale = operands.k_scale;
      params.v_scale = operands.v_scale;
    }
    params.partial_rows = static_cast<float*>(scratch.data);
    params.counters = scratch.counters;
    params.scale = operands.scale;
    params.softcap = operands.softcap;
    params.sinks = operands.sinks;
    if (p.packed) params.grid = tiling_.grid(operands, layout.sequences);
    for_each_piece(shape_, p.packed ? share_blocks_ : grid_.tiles(),
                   p.packed ? params.grid.shares : grid_.units,
                   [&](const LaunchShape& shape, unsigned x, unsigned z) {
                     params.first_x = x;
                     params.first_z = z;
                     device_.launch(function_, shape, params, stream);
                   });
  }

 private:
  Device& device_;
  AttentionProblem problem_;
  AttentionExtent prepared_;
  AttentionGrid grid_;
  PackedTiling tiling_;
  int64_t share_blocks_ = 0;
  size_t scratch_bytes_ = 0;
  tt::PortableAttentionParams params_{};
  LaunchShape shape_;
  Function function_ = nullptr;
};

}  // namespace
}  // namespace portable

const AttentionPlan<PortableAttentionConfig> PortableAttentionFamily::plan{
    .sources =
        [](const Target& target, const AttentionProblem& problem, const PortableAttentionConfig& config,
           const AttentionLayout& layout) {
          return std::vector{portable::source_of(target, problem, config, layout)};
        },
    .prepare = [](Device& device, const AttentionProblem& problem, const PortableAttentionConfig& config,
                  const AttentionLayout& layout) -> std::unique_ptr<AttentionLauncher> {
      return std::make_unique<portable::PortableAttention>(device, problem, config, layout);
    },
    .shared_bytes =
        [](const Target& target, const AttentionProblem& problem, const PortableAttentionConfig& config,
           const AttentionLayout&) {
          return portable::attention_resources(target, problem, config).shared_bytes;
        },
    .why_layout_refused =
        [](const AttentionProblem& problem, const PortableAttentionConfig& config,
           const AttentionLayout& layout) {
          return PackedTiling::why_refused(portable::attention_grid(problem, config).packed,
                                           layout.sequences);
        }};

}  // namespace tiletune
