#include "kernels/attention/hopper/scheduled_launcher.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "kernels/attention/hopper/sources.hpp"
#include "kernels/attention/hopper/tensors.hpp"
#include "kernels/runtime/cuda/driver.hpp"

namespace tiletune {
namespace {

int64_t most_queries_of(const AttentionProblem& problem, const AttentionLayout& layout) {
  return problem.packed ? layout.sequences.most_queries : problem.seq_q;
}

int tile_queries_of(const AttentionProblem& problem, const ScheduledKernel& kernel,
                    const AttentionLayout& layout) {
  return static_cast<int>(
      std::min<int64_t>(kernel.block_rows / kernel.tile_heads, most_queries_of(problem, layout)));
}

int64_t head_slots_of(const AttentionProblem& problem, const ScheduledKernel& kernel) {
  return problem.heads_q / kernel.tile_heads / kernel.cluster;
}

cuda::TiledTensor keys_tensor(const AttentionProblem& problem, const ScheduledKernel& kernel,
                              const AttentionExtent& extent, const HeadsLayout& layout, int64_t columns) {
  const int64_t tokens = extent.layout.sequences.key_tokens;
  const int64_t batches = problem.is_paged() ? tokens : (problem.packed ? 1 : problem.g);
  const int64_t rows = problem.is_paged() ? problem.page_size : (problem.packed ? tokens : extent.seq_k);
  return heads_tensor(problem.key_type(), layout, {batches, problem.heads_kv, rows, columns},
                      kernel.box_keys);
}

class ScheduledAttention final : public AttentionLauncher {
 public:
  ScheduledAttention(Device& device, const AttentionProblem& problem, const KernelSource& source,
                     const ScheduledKernel& kernel, const AttentionLayout& layout)
      : device_(device),
        problem_(problem),
        kernel_(kernel),
        planned_{problem.seq_k, layout},
        main_(device.kernel(source).function),
        shape_{.threads = static_cast<unsigned>(kernel.threads),
               .shared_bytes = static_cast<unsigned>(kernel.shared_bytes),
               .cluster = static_cast<unsigned>(kernel.cluster),
               .overlaps_previous = true} {
    shape_.grid_x = std::max(cuda::most_resident_blocks(main_, shape_), kernel.cluster);
    if (!kernel.splits_keys) return;
    merge_ = device.kernel(hopper_merge_shares_source(problem)).function;
    partial_rows_ = int64_t{2} * shape_.grid_x * kernel.tile_heads * tile_queries_of(problem, kernel, layout);
  }

  // Scratch holds the partial outputs, then their log-sum-exps, then each block's split tile.
  size_t scratch_bytes() const override {
    if (merge_ == nullptr) return 0;
    return partial_rows_ * (problem_.dim_v + 1) * sizeof(float) +
           shape_.grid_x * sizeof(tt::hopper::SplitTile);
  }

  void launch(const AttentionOperands& operands, const Scratch& scratch, Stream stream) const override {
    const AttentionExtent& extent = operands.extent != nullptr ? *operands.extent : planned_;
    const int tile_queries = tile_queries_of(problem_, kernel_, extent.layout);
    tt::hopper::ScheduledParams params{};
    set_operands(params, problem_, operands, extent);
    set_schedule(params, tile_queries);
    params.packed = packed_sequences(operands, extent.layout.sequences);
    params.tickets = reinterpret_cast<unsigned*>(scratch.counters);
    map_queries(params, operands, extent, tile_queries);
    map_keys(params, operands, extent, tile_queries);
    if (problem_.with_bias || problem_.with_mask) map_scores(params, operands, extent, tile_queries);
    if (merge_ == nullptr) return device_.launch(main_, shape_, params, stream);

    params.output.partial_out = static_cast<float*>(scratch.data);
    params.output.partial_lse = params.output.partial_out + partial_rows_ * problem_.dim_v;
    params.split_tiles = reinterpret_cast<tt::hopper::SplitTile*>(params.output.partial_lse + partial_rows_);
    device_.launch(main_, shape_, params, stream);
    merge(params, stream);
  }

 private:
  void set_schedule(tt::hopper::ScheduledParams& params, int tile_queries) const {
    const int64_t slots = head_slots_of(problem_, kernel_);
    params.tiling = {.tile_heads = static_cast<unsigned>(kernel_.tile_heads),
                     .cluster = static_cast<unsigned>(kernel_.cluster),
                     .tile_queries = tt::Divisor::of(tile_queries),
                     .head_slots = tt::Divisor::of(slots)};
    params.sequences = static_cast<int>(problem_.g);
    params.page_shift = problem_.is_paged() ? std::countr_zero<uint64_t>(problem_.page_size) : 0;
    params.stages = problem_.kv_type ? tt::hopper::kWidenedStages : kernel_.stages;
    params.loaded_stages = kernel_.stages;
    // Without a causal mask all units are alike, and those of one head go together.
    const int64_t key_bytes = (problem_.dim_qk + problem_.dim_v) * size_of(problem_.key_type());
    const int64_t keys = device_.info().target.cache_bytes / 2 / key_bytes * slots / problem_.heads_kv;
    params.keys_in_cache = problem_.causal ? std::min<int64_t>(keys, std::numeric_limits<int>::max()) : 0;
  }

  void map_queries(tt::hopper::ScheduledParams& params, const AttentionOperands& operands,
                   const AttentionExtent& extent, int tile_queries) const {
    const cuda::TiledTensor q = heads_tensor(
        problem_.type, extent.layout.q,
        {problem_.packed ? 1 : problem_.g, problem_.heads_q, params.output.queries, problem_.dim_qk},
        tile_queries, kernel_.tile_heads);
    q.encode(params.q_map, operands.q);
    params.q_axes = axes_of(q);
  }

  void map_keys(tt::hopper::ScheduledParams& params, const AttentionOperands& operands,
                const AttentionExtent& extent, int tile_queries) const {
    const auto map = [&](tt::BoundedMap& to, const void* base, const HeadsLayout& layout, int64_t columns) {
      cuda::TiledTensor tensor = keys_tensor(problem_, kernel_, extent, layout, columns);
      tensor.is_reread =
          problem_.seq_q > tile_queries || head_slots_of(problem_, kernel_) > problem_.heads_kv;
      tensor.encode(to, base);
      return axes_of(tensor);
    };
    params.k_axes = map(params.k_map, operands.k, extent.layout.k, problem_.dim_qk);
    params.v_axes = map(params.v_map, operands.v, extent.layout.v, problem_.dim_v);
  }

  void map_scores(tt::hopper::ScheduledParams& params, const AttentionOperands& operands,
                  const AttentionExtent& extent, int tile_queries) const {
    const bool is_bias = problem_.with_bias;
    const cuda::TiledTensor scores = heads_tensor(
        is_bias ? problem_.out_type : DataType::i8, is_bias ? extent.layout.bias : extent.layout.mask,
        {problem_.g, problem_.heads_q, problem_.seq_q, extent.seq_k}, tile_queries, kernel_.tile_heads);
    scores.encode(params.score_map, is_bias ? operands.bias : operands.mask);
    params.score_axes = axes_of(scores) | (scores.sizes[1] > 1 ? 4 : 0);
    params.score_bytes = scores.box[1] * scores.box[2] * ceil_div(kernel_.box_keys, scores.box[0]) * 128;
  }

  void merge(const tt::hopper::ScheduledParams& params, Stream stream) const {
    const int rows = kernel_.tile_heads * static_cast<int>(params.tiling.tile_queries.value);
    const tt::hopper::MergeSharesParams shares{
        params.output, params.split_tiles,         kernel_.cluster,
        rows,          params.tiling.tile_queries, tt::Divisor::of(problem_.dim_v / 4)};
    LaunchShape shape =
        attention_helper_shape(ceil_div(rows * problem_.dim_v / 4, tt::hopper::kAttentionHelperThreads));
    shape.grid_y = shape_.grid_x;
    device_.launch(merge_, shape, shares, stream);
  }

  Device& device_;
  AttentionProblem problem_;
  ScheduledKernel kernel_;
  AttentionExtent planned_;
  Function main_;
  Function merge_ = nullptr;
  LaunchShape shape_;
  int64_t partial_rows_ = 0;
};

}  // namespace

std::optional<std::string> why_schedule_refuses(const AttentionProblem& problem,
                                                const ScheduledKernel& kernel,
                                                const AttentionLayout& layout) {
  if (auto reason = why_tma_refuses(problem, layout, kernel.tile_heads)) return reason;
  for (const HeadsLayout& keys : {layout.k, layout.v}) {
    if (!keys_tensor(problem, kernel, {problem.seq_k, layout}, keys, problem.dim_v).fits_bounded_map())
      return "the strides of the keys or values are too long for TMA";
  }
  const auto query_tiles =
      ceil_div(most_queries_of(problem, layout), tile_queries_of(problem, kernel, layout));
  if (static_cast<double>(problem.g * head_slots_of(problem, kernel)) * static_cast<double>(query_tiles) >
      std::numeric_limits<int32_t>::max())
    return "the sequences could have more than 2^31 tiles";
  return std::nullopt;
}

std::unique_ptr<AttentionLauncher> prepare_scheduled(Device& device, const AttentionProblem& problem,
                                                     const KernelSource& source,
                                                     const ScheduledKernel& kernel,
                                                     const AttentionLayout& layout) {
  return std::make_unique<ScheduledAttention>(device, problem, source, kernel, layout);
}

}  // namespace tiletune
