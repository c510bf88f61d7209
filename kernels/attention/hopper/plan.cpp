#include <algorithm>
#include <cmath>

#include "kernels/attention/hopper/family.hpp"
#include "kernels/attention/hopper/params.h"
#include "kernels/attention/hopper/sources.hpp"
#include "kernels/attention/hopper/space/tile.hpp"
#include "kernels/attention/launch.hpp"
#include "kernels/runtime/cuda/driver.hpp"
#include "kernels/runtime/cuda/tensor_map.hpp"

namespace tiletune {
namespace {

namespace hopper = tt::hopper;
using tt::Divisor;

// A stride of 0 becomes a dimension of 1, which the kernel then does not index.
cuda::TiledTensor heads_tensor(const AttentionProblem& problem, const HeadsLayout& layout, int64_t heads,
                               int64_t rows, int64_t columns, int box_rows) {
  const int bytes = size_of(problem.type);
  return {
      .element_bytes = bytes,
      .sizes = {columns, rows, layout.head_stride == 0 ? 1 : heads, layout.batch_stride == 0 ? 1 : problem.g},
      .strides = {layout.ld, layout.head_stride, layout.batch_stride},
      .box = {128 / bytes, box_rows, 1, 1}};
}

unsigned char axes_of(const cuda::TiledTensor& tensor) {
  return (tensor.sizes[2] > 1 ? 1 : 0) | (tensor.sizes[3] > 1 ? 2 : 0);
}

// With a causal mask, work items differ in length, and balance best when many heads are scheduled together.
// Those heads' keys and values should still fit in L2.
int64_t head_slots_walked_together(const Target& target, const AttentionProblem& problem,
                                   const HopperAttentionTile& tile) {
  constexpr int64_t kFewestKeyHeads = 16;
  if (!problem.causal) return 1;
  const int64_t head_bytes = problem.seq_k * (problem.dim_qk + problem.dim_v) * size_of(problem.type);
  const int64_t key_heads = std::max(kFewestKeyHeads, target.cache_bytes * 2 / 3 / head_bytes);
  return key_heads * tile.head_slots / problem.heads_kv;
}

class HopperAttention final : public AttentionLauncher {
 public:
  HopperAttention(Device& device, const AttentionProblem& problem, const HopperAttentionConfig& config,
                  const AttentionLayout& layout)
      : device_(device),
        problem_(problem),
        layout_(layout),
        tile_(problem, config),
        main_(device.kernel(hopper_attention_source(problem, config)).function),
        q_(heads_tensor(problem, layout.q, problem.heads_q, problem.seq_q, problem.dim_qk, tile_.queries)),
        k_(heads_tensor(problem, layout.k, problem.heads_kv, problem.seq_k, problem.dim_qk,
                        config.block_k / config.cluster)),
        v_(heads_tensor(problem, layout.v, problem.heads_kv, problem.seq_k, problem.dim_v,
                        config.block_k / config.cluster)) {
    q_.box[2] = tile_.heads;
    k_.is_reread = v_.is_reread = tile_.query_units * tile_.head_slots > problem.heads_kv;
    if (is_fp8(problem.type)) plan_transposed_values(config);
    set_fixed_params(config);
    shape_ = {.threads = static_cast<unsigned>(tile_.registers.threads),
              .shared_bytes = static_cast<unsigned>(tile_.shared_bytes(config.stages)),
              .cluster = params_.tiling.cluster,
              .overlaps_previous = true};
    plan_items(config);
  }

  // Scratch holds the transposed values, then the partial outputs, then their log-sum-exps.
  size_t scratch_bytes() const override {
    return transposed_bytes_ + partial_slots() * (problem_.dim_v + 1) * sizeof(float);
  }

  void launch(const AttentionOperands& operands, const Scratch& scratch, Stream stream) const override {
    hopper::AttentionParams params = params_;
    q_.encode(params.q_map, operands.q);
    k_.encode(params.k_map, operands.k);
    v_.encode(params.v_map, transpose_ != nullptr ? scratch.data : operands.v);
    params.output.out = operands.out;
    params.output.lse = problem_.return_lse ? operands.lse : nullptr;
    if (merge_ != nullptr) {
      params.output.partial_out =
          reinterpret_cast<float*>(static_cast<std::byte*>(scratch.data) + transposed_bytes_);
      params.output.partial_lse = params.output.partial_out + partial_slots() * problem_.dim_v;
    }
    params.key_lengths = operands.key_lengths;
    params.q_scale = operands.q_scale;
    params.k_scale = operands.k_scale;
    params.v_scale = operands.v_scale;
    params.scale = operands.scale;

    if (transpose_ != nullptr) transpose_values(operands, scratch, stream);
    device_.launch(main_, shape_, params, stream);
    if (merge_ != nullptr) {
      const hopper::MergeParams merge{params.output, params.tiling, static_cast<unsigned>(split_rows_),
                                      Divisor::of(tile_rows()), Divisor::of(problem_.dim_v / 4)};
      device_.launch(
          merge_, helper_shape(ceil_div(split_rows_ * problem_.dim_v / 4, hopper::kAttentionHelperThreads)),
          merge, stream);
    }
  }

 private:
  static LaunchShape helper_shape(int64_t blocks) {
    return {.grid_x = static_cast<unsigned>(blocks),
            .threads = hopper::kAttentionHelperThreads,
            .overlaps_previous = true};
  }

  int64_t tile_rows() const { return int64_t{tile_.heads} * tile_.queries; }
  int64_t partial_slots() const { return split_rows_ * params_.tiling.parts.value; }
  int64_t transposed_ld() const { return round_up(problem_.seq_k, hopper::kTransposedKeys); }

  void plan_items(const HopperAttentionConfig& config) {
    const int64_t clusters = std::max(1, cuda::most_resident_blocks(main_, shape_) / config.cluster);
    const int64_t split_units = config.split_kv > 1 ? tile_.units % clusters : 0;
    params_.tiling.whole_units = tile_.units - split_units;
    params_.items = params_.tiling.whole_units + split_units * config.split_kv;
    shape_.grid_x = std::min<int64_t>(params_.items, clusters) * config.cluster;
    // Roughly what memory can deliver in the gap between two kernels. Prefetching helps only if memory-bound.
    constexpr double kPrefetchedBytes = 4e6;
    if (!k_.is_reread)
      params_.prefetched_tiles =
          static_cast<int>(std::lround(kPrefetchedBytes / shape_.grid_x / tile_.stage_bytes));
    split_rows_ = split_units * config.cluster * tile_rows();
    if (split_rows_ > 0) merge_ = device_.kernel(hopper_merge_source(problem_)).function;
  }

  void plan_transposed_values(const HopperAttentionConfig& config) {
    const int64_t head_bytes = problem_.dim_v * transposed_ld();
    v_ = heads_tensor(problem_, {transposed_ld(), head_bytes, head_bytes * problem_.heads_kv},
                      problem_.heads_kv, problem_.dim_v, transposed_ld(),
                      static_cast<int>(problem_.dim_v) / config.cluster);
    transposed_bytes_ = problem_.g * problem_.heads_kv * head_bytes;
    transpose_ = device_.kernel(hopper_transpose_values_source()).function;
  }

  void set_fixed_params(const HopperAttentionConfig& config) {
    params_.output = {.ld = layout_.out.ld,
                      .head_stride = layout_.out.head_stride,
                      .batch_stride = layout_.out.batch_stride,
                      .heads = static_cast<int>(problem_.heads_q),
                      .queries = static_cast<int>(problem_.seq_q)};
    params_.keys = static_cast<int>(problem_.seq_k);
    params_.window =
        static_cast<int>(std::min(problem_.sliding_window, std::max(problem_.seq_q, problem_.seq_k)));
    params_.causal = problem_.causal;
    params_.bottom_aligned = problem_.causal_align == CausalAlign::bottom;
    params_.tiling = {
        .query_units = static_cast<unsigned>(tile_.query_units),
        .tile_heads = static_cast<unsigned>(tile_.heads),
        .cluster = static_cast<unsigned>(config.cluster),
        .tile_queries = Divisor::of(tile_.queries),
        .parts = Divisor::of(config.split_kv),
        .head_slots = Divisor::of(tile_.head_slots),
        .walk = tt::GroupedWalk::of(problem_.g * tile_.head_slots, tile_.query_units,
                                    head_slots_walked_together(device_.info().target, problem_, tile_))};
    params_.stages = config.stages;
    params_.heads_per_key_head = Divisor::of(problem_.heads_q / problem_.heads_kv);
    params_.q_axes = axes_of(q_);
    params_.k_axes = axes_of(k_);
    params_.v_axes = axes_of(v_);
  }

  void transpose_values(const AttentionOperands& operands, const Scratch& scratch, Stream stream) const {
    const hopper::TransposeValuesParams params{.from = static_cast<const unsigned char*>(operands.v),
                                               .to = static_cast<unsigned char*>(scratch.data),
                                               .key_lengths = operands.key_lengths,
                                               .from_ld = layout_.v.ld,
                                               .from_head_stride = layout_.v.head_stride,
                                               .from_batch_stride = layout_.v.batch_stride,
                                               .to_ld = transposed_ld(),
                                               .heads = static_cast<int>(problem_.heads_kv),
                                               .keys = static_cast<int>(problem_.seq_k),
                                               .dim_v = static_cast<int>(problem_.dim_v)};
    device_.launch(transpose_,
                   helper_shape(problem_.g * problem_.heads_kv * transposed_ld() / hopper::kTransposedKeys),
                   params, stream);
  }

  Device& device_;
  AttentionProblem problem_;
  AttentionLayout layout_;
  HopperAttentionTile tile_;
  int64_t split_rows_ = 0;
  Function main_;
  Function transpose_ = nullptr;
  Function merge_ = nullptr;
  cuda::TiledTensor q_;
  cuda::TiledTensor k_;
  cuda::TiledTensor v_;
  size_t transposed_bytes_ = 0;
  LaunchShape shape_;
  hopper::AttentionParams params_{};
};

std::vector<KernelSource> sources(const Target& /*target*/, const AttentionProblem& problem,
                                  const HopperAttentionConfig& config, const AttentionLayout& /*layout*/) {
  std::vector<KernelSource> all{hopper_attention_source(problem, config)};
  if (is_fp8(problem.type)) all.push_back(hopper_transpose_values_source());
  if (config.split_kv > 1) all.push_back(hopper_merge_source(problem));
  return all;
}

std::unique_ptr<AttentionLauncher> prepare_hopper(Device& device, const AttentionProblem& problem,
                                                  const HopperAttentionConfig& config,
                                                  const AttentionLayout& layout) {
  return std::make_unique<HopperAttention>(device, problem, config, layout);
}

bool is_aligned(const HeadsLayout& layout, DataType type) {
  const int64_t elements = 16 / size_of(type);
  return layout.alignment >= 16 && layout.ld > 0 && layout.head_stride >= 0 && layout.batch_stride >= 0 &&
         layout.ld % elements == 0 && layout.head_stride % elements == 0 &&
         layout.batch_stride % elements == 0;
}

std::optional<std::string> why_layout_refused(const AttentionProblem& problem,
                                              const HopperAttentionConfig& config,
                                              const AttentionLayout& layout) {
  if (config.pack_heads != 0 && layout.q.head_stride == 0) return "pack_heads needs each head's own queries";
  if (is_aligned(layout.q, problem.type) && is_aligned(layout.k, problem.type) &&
      is_aligned(layout.v, problem.value_type()) && is_aligned(layout.out, problem.out_type)) {
    return std::nullopt;
  }
  return "the Hopper family needs pointers and strides that are multiples of 16 bytes";
}

int shared_bytes(const Target& /*target*/, const AttentionProblem& problem,
                 const HopperAttentionConfig& config, const AttentionLayout& /*layout*/) {
  return HopperAttentionTile(problem, config).shared_bytes(config.stages);
}

}  // namespace

const AttentionPlan<HopperAttentionConfig> HopperAttentionFamily::plan{
    .sources = sources,
    .prepare = prepare_hopper,
    .shared_bytes = shared_bytes,
    .why_layout_refused = why_layout_refused};

}  // namespace tiletune
