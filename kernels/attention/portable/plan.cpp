#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "kernels/arch/portable_source.hpp"
#include "kernels/attention/launch.hpp"
#include "kernels/attention/portable/family.hpp"
#include "kernels/attention/portable/params.h"
#include "kernels/attention/portable/space/resources.hpp"

namespace tiletune {
namespace portable {
namespace {

KernelSource source_of(const Target& target, const AttentionProblem& problem,
                       const PortableAttentionConfig& config, const AttentionLayout& layout) {
  const AttentionResources needs = attention_resources(target, problem, config);
  const auto vector_of = [&](DataType type, const HeadsLayout& at, int64_t line_length) {
    return widest_vector(
        type, at.alignment,
        {line_length, at.ld, problem.heads_q > 1 ? at.head_stride : 0, problem.g > 1 ? at.batch_stride : 0});
  };
  const int out_vector =
      problem.trans_out ? 1 : std::min(vector_of(problem.out_type, layout.out, problem.dim_v), 4);
  const std::string constants = prelude(
      target, config.waves_per_eu,
      {
          {"qk_type", problem.type},
          {"v_type", problem.value_type()},
          {"out_type", problem.out_type},
          {"qk_operand_type", needs.qk.left},
          {"weight_type", needs.pv.left},
          {"v_operand_type", needs.pv.right},
          {"trans_k", problem.trans_k},
          {"trans_v", problem.trans_v},
          {"with_scale", problem.with_scale},
          {"with_bias", problem.with_bias},
          {"q_vector", problem.trans_q ? 1 : vector_of(problem.type, layout.q, problem.dim_qk)},
          {"k_vector", vector_of(problem.type, layout.k, problem.trans_k ? problem.dim_qk : problem.seq_k)},
          {"v_vector",
           vector_of(problem.value_type(), layout.v, problem.trans_v ? problem.seq_k : problem.dim_v)},
          {"out_vector", out_vector},
          {"block_q", config.block_q},
          {"block_k", config.block_k},
          {"block_dv", needs.block_dv},
          {"tile_depth", needs.tile_depth},
          {"queries", static_cast<int>(needs.queries)},
          {"waves", config.waves},
          {"key_waves", needs.key_waves},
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

tt::HeadsTensor strides_of(DataType type, const HeadsLayout& layout, bool transposed) {
  const int64_t size = size_of(type);
  return {.batch_bytes = layout.batch_stride * size,
          .head_bytes = layout.head_stride * size,
          .row_bytes = transposed ? size : layout.ld * size,
          .column_bytes = transposed ? layout.ld * size : size};
}

tt::PortableAttentionParams fixed_params(const AttentionProblem& problem,
                                         const PortableAttentionConfig& config, const AttentionLayout& layout,
                                         const AttentionGrid& grid) {
  return {
      .q = strides_of(problem.type, layout.q, problem.trans_q),
      .k = strides_of(problem.type, layout.k, !problem.trans_k),
      .v = strides_of(problem.value_type(), layout.v, problem.trans_v),
      .out = strides_of(problem.out_type, layout.out, problem.trans_out),
      .score_scale = strides_of(problem.out_type, layout.score_scale, false),
      .bias = strides_of(problem.out_type, layout.bias, problem.trans_bias),
      .seq_q = static_cast<int>(problem.seq_q),
      .seq_k = static_cast<int>(problem.seq_k),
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
      : device_(device), returns_lse_(problem.return_lse), takes_scales_(size_of(problem.type) == 1) {
    const Target& target = device.info().target;
    const AttentionResources needs = attention_resources(target, problem, config);
    grid_ = attention_grid(problem, config);
    if (std::max(grid_.units, grid_.tiles()) > std::numeric_limits<uint32_t>::max()) {
      throw InputError("the problem has more than 2^32 heads or tiles");
    }
    params_ = fixed_params(problem, config, layout, grid_);
    shape_ = launch_shape(target, needs.threads, needs.shared_bytes, config.split_kv);
    if (config.split_kv > 1)
      scratch_bytes_ = grid_.units * grid_.tiles() * config.split_kv * needs.partial_bytes;
    function_ = device.kernel(source_of(target, problem, config, layout)).function;
  }

  size_t scratch_bytes() const override { return scratch_bytes_; }

  void launch(const AttentionOperands& operands, const Scratch& scratch, Stream stream) const override {
    tt::PortableAttentionParams params = params_;
    params.q.data = static_cast<const unsigned char*>(operands.q);
    params.k.data = static_cast<const unsigned char*>(operands.k);
    params.v.data = static_cast<const unsigned char*>(operands.v);
    params.out.data = static_cast<const unsigned char*>(operands.out);
    params.score_scale.data = static_cast<const unsigned char*>(operands.score_scale);
    params.bias.data = static_cast<const unsigned char*>(operands.bias);
    params.lse = returns_lse_ ? operands.lse : nullptr;
    params.key_lengths = operands.key_lengths;
    if (takes_scales_) {
      params.q_scale = operands.q_scale;
      params.k_scale = operands.k_scale;
      params.v_scale = operands.v_scale;
    }
    params.partial_rows = static_cast<float*>(scratch.data);
    params.counters = scratch.counters;
    params.scale = operands.scale;
    for_each_piece(shape_, grid_.tiles(), grid_.units,
                   [&](const LaunchShape& shape, unsigned tile, unsigned unit) {
                     params.first_tile = tile;
                     params.first_unit = unit;
                     device_.launch(function_, shape, params, stream);
                   });
  }

 private:
  Device& device_;
  bool returns_lse_;
  bool takes_scales_;
  AttentionGrid grid_;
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
        }};

}  // namespace tiletune
