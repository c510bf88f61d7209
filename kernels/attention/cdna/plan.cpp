#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "kernels/arch/portable_source.hpp"
#include "kernels/attention/cdna/params.h"
#include "kernels/attention/cdna/space/space.hpp"
#include "kernels/attention/portable/packed_grid.hpp"

namespace tiletune {
namespace cdna_attention {
namespace {

KernelSource source_of(const Target& target, const AttentionProblem& problem,
                       const CdnaAttentionConfig& config) {
  const Tile tile(target, problem, config);
  const std::string constants = portable::prelude(target, tile.waves_per_simd,
                                                  {
                                                      {"type", problem.type},
                                                      {"out_type", problem.out_type},
                                                      {"dim", static_cast<int>(problem.dim_qk)},
                                                      {"packed_sequences", problem.packed},
                                                      {"page_shift", page_shift(problem)},
                                                      {"softcap", problem.softcap},
                                                      {"sinks", problem.sinks},
                                                      {"block_q", config.block_q},
                                                      {"block_k", config.block_k},
                                                      {"waves", config.waves},
                                                      {"stages", config.stages},
                                                      {"instruction_size", tile.instruction_size},
                                                      {"qk_depth", tile.qk_depth},
                                                      {"pv_depth", tile.pv_depth},
                                                      {"shared_bytes", tile.shared_bytes},
                                                      {"part_bytes", tile.part_bytes},
                                                  });
  return tile.decodes ? compose_source("cdna_decode", constants, {"kernels/attention/cdna/decode.hip"})
                      : compose_source("cdna_prefill", constants, {"kernels/attention/cdna/prefill.hip"});
}

// In bytes. A stride that is never taken may be anything, and is replaced.
void take_extent(tt::CdnaAttentionParams& params, const AttentionProblem& problem,
                 const AttentionExtent& extent) {
  const auto tensor_of = [&](DataType type, const HeadsLayout& layout, int64_t heads, int64_t rows,
                             bool has_pages) {
    const int64_t size = size_of(type);
    const bool has_batches = problem.packed ? has_pages : problem.g > 1;
    return tt::HeadsTensor{.batch_bytes = has_batches ? layout.batch_stride * size : 0,
                           .head_bytes = heads > 1 ? layout.head_stride * size : 0,
                           .row_bytes = (problem.packed || rows > 1 ? layout.ld : problem.dim_qk) * size,
                           .column_bytes = size};
  };
  const auto& [seq_k, layout] = extent;
  params.q = tensor_of(problem.type, layout.q, problem.heads_q, problem.seq_q, false);
  params.k = tensor_of(problem.type, layout.k, problem.heads_kv, seq_k, problem.is_paged());
  params.v = tensor_of(problem.type, layout.v, problem.heads_kv, seq_k, problem.is_paged());
  params.out = tensor_of(problem.out_type, layout.out, problem.heads_q, problem.seq_q, false);
  params.seq_k = static_cast<int>(seq_k);
}

std::optional<std::string> why_rows_refused(const AttentionProblem& problem,
                                            const tt::CdnaAttentionParams& params) {
  // A step's keys are told from those past the last by their offsets, which have 31 bits.
  constexpr int64_t kLongestStride = (int64_t{1} << 30) / kLongestStep;
  const auto [least, most] = std::minmax(params.k.row_bytes, params.v.row_bytes);
  if (least < problem.dim_qk * size_of(problem.type) || most > kLongestStride)
    return "the cdna family needs keys and values that do not overlap, and are at most 8 MiB apart";
  return std::nullopt;
}

PackedTiling tiling_of(const AttentionProblem& problem, const CdnaAttentionConfig& config,
                       const SequenceBounds& bounds) {
  const int64_t heads = packed_heads(problem, config);
  return {problem.g, heads, config.block_q, config.split_kv, problem.heads_q / heads, bounds};
}

std::optional<std::string> why_layout_refused(const AttentionProblem& problem,
                                              const CdnaAttentionConfig& config,
                                              const AttentionLayout& layout) {
  tt::CdnaAttentionParams params{};
  take_extent(params, problem, {problem.seq_k, layout});
  const auto is_aligned = [](const HeadsLayout& stored, const tt::HeadsTensor& tensor) {
    return (stored.alignment | tensor.batch_bytes | tensor.head_bytes | tensor.row_bytes) % 16 == 0;
  };
  if (!is_aligned(layout.q, params.q) || !is_aligned(layout.k, params.k) || !is_aligned(layout.v, params.v) ||
      !is_aligned(layout.out, params.out)) {
    return "the cdna family needs pointers and strides that are multiples of 16 bytes";
  }
  if (problem.packed) {
    const int64_t units = problem.heads_q / packed_heads(problem, config);
    if (tiling_of(problem, config, layout.sequences).shares(layout.sequences) > kMostBlocks / units)
      return "the sequences have too many tiles for one grid";
    if (auto reason = PackedTiling::why_refused(packed_heads(problem, config), layout.sequences))
      return reason;
  }
  return why_rows_refused(problem, params);
}

class CdnaAttention final : public AttentionLauncher {
 public:
  CdnaAttention(Device& device, const AttentionProblem& problem, const CdnaAttentionConfig& config,
                const AttentionLayout& layout)
      : device_(device), problem_(problem), bounds_(layout.sequences) {
    using tt::Divisor;
    const Target& target = device.info().target;
    const Tile tile(target, problem, config);
    take_extent(params_, problem, {problem.seq_k, layout});
    params_.seq_q = static_cast<int>(problem.seq_q);
    params_.causal = problem.causal ? 1 : 0;
    params_.align_bottom = problem.causal_align == CausalAlign::bottom ? 1 : 0;
    params_.window =
        static_cast<int>(std::min<int64_t>(problem.sliding_window, std::numeric_limits<int>::max()));
    params_.group = Divisor::of(problem.heads_q / problem.heads_kv);
    params_.packed = Divisor::of(tile.packed);
    params_.batch_units = Divisor::of(problem.heads_q / tile.packed);
    params_.parts = Divisor::of(tile.parts);
    params_.tiles = static_cast<unsigned>(tile.tiles);
    const int64_t band = std::clamp<int64_t>(target.chiplets, 1, tile.units);
    params_.whole_bands = static_cast<unsigned>(tile.units / band);
    params_.band_blocks = Divisor::of(band * tile.tiles * tile.parts);
    params_.band_units = Divisor::of(band);
    params_.last_band_units = Divisor::of(std::max<int64_t>(tile.units % band, 1));
    shape_ = {.grid_x = static_cast<unsigned>(tile.blocks()),
              .threads = static_cast<unsigned>(config.waves * target.wave_size)};
    if (problem.packed) {
      tiling_ = tiling_of(problem, config, bounds_);
      if (tiling_.splits())
        scratch_bytes_ = tiling_.shares(bounds_) * params_.batch_units.value * tile.part_bytes;
    } else if (tile.parts > 1) {
      scratch_bytes_ = tile.blocks() * tile.part_bytes;
    }
    function_ = device.kernel(source_of(target, problem, config)).function;
  }

  size_t scratch_bytes() const override { return scratch_bytes_; }

  void launch(const AttentionOperands& operands, const Scratch& scratch, Stream stream) const override {
    const auto bytes_of = [](const void* data) { return static_cast<const unsigned char*>(data); };
    tt::CdnaAttentionParams params = params_;
    LaunchShape shape = shape_;
    if (operands.extent != nullptr) {
      take_extent(params, problem_, *operands.extent);
      if (const auto reason = why_rows_refused(problem_, params)) throw InputError(*reason);
    }
    if (problem_.packed) {
      params.grid =
          tiling_.grid(operands, operands.extent != nullptr ? operands.extent->layout.sequences : bounds_);
      shape.grid_x = params.grid.shares * params.batch_units.value;
    }
    params.q.data = bytes_of(operands.q);
    params.k.data = bytes_of(operands.k);
    params.v.data = bytes_of(operands.v);
    params.out.data = bytes_of(operands.out);
    params.lse = problem_.return_lse ? operands.lse : nullptr;
    params.key_lengths = operands.key_lengths;
    params.scale = operands.scale;
    params.q_scale = operands.q_scale;
    params.k_scale = operands.k_scale;
    params.v_scale = operands.v_scale;
    params.partial_rows = static_cast<unsigned char*>(scratch.data);
    params.counters = scratch.counters;
    params.sinks = operands.sinks;
    params.softcap = operands.softcap;
    device_.launch(function_, shape, params, stream);
  }

 private:
  Device& device_;
  AttentionProblem problem_;
  SequenceBounds bounds_;
  PackedTiling tiling_;
  tt::CdnaAttentionParams params_{};
  LaunchShape shape_;
  size_t scratch_bytes_ = 0;
  Function function_ = nullptr;
};

}  // namespace
}  // namespace cdna_attention

const AttentionPlan<CdnaAttentionConfig> CdnaAttentionFamily::plan{
    .sources =
        [](const Target& target, const AttentionProblem& problem, const CdnaAttentionConfig& config,
           const AttentionLayout&) {
          return std::vector{cdna_attention::source_of(target, problem, config)};
        },
    .prepare = [](Device& device, const AttentionProblem& problem, const CdnaAttentionConfig& config,
                  const AttentionLayout& layout) -> std::unique_ptr<AttentionLauncher> {
      return std::make_unique<cdna_attention::CdnaAttention>(device, problem, config, layout);
    },
    .shared_bytes =
        [](const Target& target, const AttentionProblem& problem, const CdnaAttentionConfig& config,
           const AttentionLayout&) { return cdna_attention::Tile(target, problem, config).shared_bytes; },
    .why_layout_refused = cdna_attention::why_layout_refused};

}  // namespace tiletune
