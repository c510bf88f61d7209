#include <algorithm>
#include <cmath>

#include "kernels/attention/hopper/family.hpp"
#include "kernels/attention/hopper/params.h"
#include "kernels/attention/hopper/scheduled_launcher.hpp"
#include "kernels/attention/hopper/sources.hpp"
#include "kernels/attention/hopper/space/tile.hpp"
#include "kernels/attention/hopper/tensors.hpp"
#include "kernels/runtime/cuda/driver.hpp"

namespace tiletune {
namespace {

namespace hopper = tt::hopper;
using tt::Divisor;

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
        config_(config),
        planned_{problem.seq_k, layout},
        tile_(problem, config),
        main_(device.kernel(hopper_attention_source(problem, config)).function) {
    if (is_fp8(problem.type)) {
      transposed_bytes_ = problem.g * problem.heads_kv * problem.dim_v * transposed_ld();
      transpose_ = device.kernel(hopper_transpose_values_source()).function;
    }
    set_tiling(config);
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
    const AttentionExtent& extent = operands.extent != nullptr ? *operands.extent : planned_;
    hopper::DenseParams params = params_;
    set_operands(params, problem_, operands, extent);
    map_tensors(params, operands, extent, scratch);
    if (merge_ != nullptr) {
      params.output.partial_out =
          reinterpret_cast<float*>(static_cast<std::byte*>(scratch.data) + transposed_bytes_);
      params.output.partial_lse = params.output.partial_out + partial_slots() * problem_.dim_v;
    }
    if (transpose_ != nullptr) transpose_values(operands, extent, scratch, stream);
    device_.launch(main_, shape_, params, stream);
    if (merge_ != nullptr) {
      const hopper::MergeParams merge{params.output, params.tiling, static_cast<unsigned>(split_rows_),
                                      Divisor::of(tile_rows()), Divisor::of(problem_.dim_v / 4)};
      device_.launch(
          merge_,
          attention_helper_shape(ceil_div(split_rows_ * problem_.dim_v / 4, hopper::kAttentionHelperThreads)),
          merge, stream);
    }
  }

 private:
  bool rereads_keys() const { return tile_.query_units * tile_.head_slots > problem_.heads_kv; }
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
    if (!rereads_keys())
      params_.prefetched_tiles =
          static_cast<int>(std::lround(kPrefetchedBytes / shape_.grid_x / tile_.stage_bytes));
    split_rows_ = split_units * config.cluster * tile_rows();
    if (split_rows_ > 0) merge_ = device_.kernel(hopper_merge_source(problem_)).function;
  }

  void map_tensors(hopper::DenseParams& params, const AttentionOperands& operands,
                   const AttentionExtent& extent, const Scratch& scratch) const {
    const AttentionProblem& p = problem_;
    const auto keys = [&](const HeadsLayout& layout, int64_t columns) {
      cuda::TiledTensor tensor = heads_tensor(p.type, layout, {p.g, p.heads_kv, extent.seq_k, columns},
                                              config_.block_k / config_.cluster);
      tensor.is_reread = rereads_keys();
      return tensor;
    };
    const auto transposed_values = [&] {
      const int64_t head_bytes = p.dim_v * transposed_ld();
      return heads_tensor(p.type, {transposed_ld(), head_bytes, head_bytes * p.heads_kv},
                          {p.g, p.heads_kv, p.dim_v, transposed_ld()},
                          static_cast<int>(p.dim_v) / config_.cluster);
    };
    const cuda::TiledTensor q = heads_tensor(p.type, extent.layout.q, {p.g, p.heads_q, p.seq_q, p.dim_qk},
                                             tile_.queries, tile_.heads);
    const cuda::TiledTensor k = keys(extent.layout.k, p.dim_qk);
    const cuda::TiledTensor v = transpose_ != nullptr ? transposed_values() : keys(extent.layout.v, p.dim_v);
    q.encode(params.q_map, operands.q);
    k.encode(params.k_map, operands.k);
    v.encode(params.v_map, transpose_ != nullptr ? scratch.data : operands.v);
    params.q_axes = axes_of(q);
    params.k_axes = axes_of(k);
    params.v_axes = axes_of(v);
  }

  void set_tiling(const HopperAttentionConfig& config) {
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
  }

  void transpose_values(const AttentionOperands& operands, const AttentionExtent& extent,
                        const Scratch& scratch, Stream stream) const {
    const hopper::TransposeValuesParams params{.from = static_cast<const unsigned char*>(operands.v),
                                               .to = static_cast<unsigned char*>(scratch.data),
                                               .key_lengths = operands.key_lengths,
                                               .from_ld = extent.layout.v.ld,
                                               .from_head_stride = extent.layout.v.head_stride,
                                               .from_batch_stride = extent.layout.v.batch_stride,
                                               .to_ld = transposed_ld(),
                                               .heads = static_cast<int>(problem_.heads_kv),
                                               .keys = static_cast<int>(extent.seq_k),
                                               .dim_v = static_cast<int>(problem_.dim_v)};
    device_.launch(
        transpose_,
        attention_helper_shape(problem_.g * problem_.heads_kv * transposed_ld() / hopper::kTransposedKeys),
        params, stream);
  }

  Device& device_;
  AttentionProblem problem_;
  HopperAttentionConfig config_;
  AttentionExtent planned_;
  HopperAttentionTile tile_;
  int64_t split_rows_ = 0;
  Function main_;
  Function transpose_ = nullptr;
  Function merge_ = nullptr;
  size_t transposed_bytes_ = 0;
  LaunchShape shape_;
  hopper::DenseParams params_{};
};

std::vector<KernelSource> sources(const Target& /*target*/, const AttentionProblem& problem,
                                  const HopperAttentionConfig& config, const AttentionLayout& /*layout*/) {
  std::vector<KernelSource> all{hopper_attention_source(problem, config)};
  if (is_fp8(problem.type)) all.push_back(hopper_transpose_values_source());
  if (config.split_kv > 1)
    all.push_back(is_scheduled_on_device(problem) ? hopper_merge_shares_source(problem)
                                                  : hopper_merge_source(problem));
  return all;
}

ScheduledKernel scheduled_kernel(const AttentionProblem& problem, const HopperAttentionConfig& config) {
  const HopperAttentionTile tile(problem, config);
  return {.threads = tile.registers.threads,
          .shared_bytes = tile.shared_bytes(config.stages),
          .block_rows = config.block_q,
          .tile_heads = tile.heads,
          .box_keys = tile.box_keys,
          .stages = config.stages,
          .splits_keys = config.split_kv > 1};
}

std::unique_ptr<AttentionLauncher> prepare_hopper(Device& device, const AttentionProblem& problem,
                                                  const HopperAttentionConfig& config,
                                                  const AttentionLayout& layout) {
  if (!is_scheduled_on_device(problem))
    return std::make_unique<HopperAttention>(device, problem, config, layout);
  return prepare_scheduled(device, problem, hopper_attention_source(problem, config),
                           scheduled_kernel(problem, config), layout);
}

std::optional<std::string> why_layout_refused(const AttentionProblem& problem,
                                              const HopperAttentionConfig& config,
                                              const AttentionLayout& layout) {
  if (is_scheduled_on_device(problem))
    return why_schedule_refuses(problem, scheduled_kernel(problem, config), layout);
  return why_tma_refuses(problem, layout, HopperAttentionTile(problem, config).heads);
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
