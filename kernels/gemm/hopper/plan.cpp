#include <algorithm>

#include "kernels/gemm/hopper/family.hpp"
#include "kernels/gemm/hopper/route.hpp"
#include "kernels/runtime/cuda/capture.hpp"
#include "kernels/runtime/cuda/driver.hpp"

namespace tiletune {
namespace {

namespace hopper = tt::hopper;
using tt::Divisor;

// Gets an operand to the main kernel, through scratch memory where it has to be repacked.
class OperandFeed {
 public:
  OperandFeed(Device& device, const HopperOperand& operand) : device_(device), operand_(operand) {
    if (operand.repack) repack_ = device.kernel(operand.repack->source()).function;
  }

  void feed(tt::TensorMap& map, const void* stored, const Scratch& scratch, Stream stream) const {
    if (operand_.repack) stored = operand_.repack->launch(device_, repack_, stored, scratch, stream);
    operand_.tensor.encode(map, stored);
  }

 private:
  Device& device_;
  HopperOperand operand_;
  Function repack_ = nullptr;
};

hopper::GemmParams fixed_params(const HopperRoute& route) {
  const HopperGemmTile& tile = route.tile;
  const HopperGemmConfig& config = route.config;
  hopper::GemmParams params{};
  params.items = tile.items;
  params.column_units = tile.column_units;
  if (route.problem.is_grouped()) {
    params.units = Divisor::of(tile.n_units);
    params.walk =
        tt::GroupedWalk::of(ceil_div(route.problem.m, tile.unit_height), tile.n_units, config.group_m);
    params.unit_height = Divisor::of(tile.unit_height);
  } else {
    params.units = Divisor::of(tile.row_units * tile.column_units);
    params.walk = tt::GroupedWalk::of(tile.row_units, tile.column_units, config.group_m);
  }
  params.batches = Divisor::of(route.problem.g);
  params.cluster_blocks = Divisor::of(tile.cluster_blocks);
  params.cluster_rows = Divisor::of(tile.cluster_rows);
  params.cluster_columns = tile.cluster_columns;
  for (int column = 0; column < tile.cluster_columns; ++column)
    params.first_cluster_row |= 1U << (column * tile.cluster_rows);
  params.rows_slice = route.rows.tensor.box[1];
  params.columns_slice = route.columns.tensor.box[1];
  params.k_steps = tile.k_steps;
  params.last_slab = static_cast<int>((route.problem.k - 1) / kScaleBlock);
  params.k_parts = Divisor::of(config.split_k);
  params.stages = config.stages;
  // The first step's prefetch starts sooner than its load can, which must wait for the barriers.
  params.prefetched_steps = std::max(config.prefetch_steps, 1);
  // When to let the next launch start. If it has the same config, its prefetch then begins just as this
  // launch's loads end, or immediately if it prefetches every step.
  params.handover_steps = config.prefetch_steps >= ceil_div(tile.k_steps, config.split_k)
                              ? config.prefetch_steps
                              : config.prefetch_steps / 2;
  params.staging_buffers = config.store_buffers;
  params.rows_batched = route.rows.tensor.sizes[2] > 1;
  params.columns_batched = route.columns.tensor.sizes[2] > 1;
  return params;
}

class HopperGemm final : public GemmLauncher {
 public:
  HopperGemm(Device& device, const HopperRoute& route)
      : device_(device),
        route_(route),
        rows_(device, route.rows),
        columns_(device, route.columns),
        main_(device.kernel(main_source(route)).function),
        reduce_(route.reduces() ? device.kernel(reduce_source(route)).function : nullptr),
        params_(fixed_params(route)),
        stages_c_(route.residual_steps() > 0),
        scale_tensor_(route.scale_tensor()) {
    const HopperGemmTile& tile = route.tile;
    shape_ = {.grid_x = static_cast<unsigned>(tile.most_items * tile.cluster_blocks),
              .threads = static_cast<unsigned>(tile.registers.threads),
              .shared_bytes = static_cast<unsigned>(tile.shared_bytes(route.config.stages)),
              .cluster = static_cast<unsigned>(tile.cluster_blocks),
              .overlaps_previous = true};
    // The tiles of groups are only counted on the device, so their blocks are always persistent.
    const int schedule = route.config.schedule;
    if (route.problem.is_grouped() ||
        (schedule != kTilePerBlockSchedule && schedule != kClusterSplitSchedule))
      shape_.grid_x = std::min<unsigned>(shape_.grid_x, cuda::most_resident_blocks(main_, shape_));
  }

  size_t scratch_bytes() const override { return route_.scratch_bytes; }

  void launch(const GemmOperands& operands, const Scratch& scratch, Stream stream) const override {
    const bool swapped = route_.config.swap_ab != 0;
    hopper::GemmParams params = params_;
    rows_.feed(params.rows_map, swapped ? operands.b : operands.a, scratch, stream);
    columns_.feed(params.columns_map, swapped ? operands.a : operands.b, scratch, stream);
    params.output = route_.reduces() ? partial_output(operands, scratch) : final_output(operands);
    if (route_.config.store_buffers != 0 && route_.is_main_aligned()) {
      route_.main_output(false).encode(params.output_map, params.output.d);
      const cuda::TiledTensor tail = route_.main_output(true);
      if (tail.box[0] * tail.box[1] > 0) tail.encode(params.output_tail_map, params.output.d);
    }
    if (stages_c_) route_.c_tensor().encode(params.c_map, operands.c);
    if (scale_tensor_ && reinterpret_cast<uintptr_t>(operands.scale_a) % 16 == 0) {
      params.has_scale_map = true;
      scale_tensor_->encode(params.scale_map, operands.scale_a);
    }
    // Few other kernels let the next one start early. In a graph, an ordinary launch behind them is 0.2 µs
    // quicker, and has no time to prefetch in. On a stream, overlapping gains a microsecond even so.
    LaunchShape shape = shape_;
    if (cuda::is_capturing_behind_others(stream)) {
      shape.overlaps_previous = false;
      params.prefetched_steps = 1;
    }
    device_.launch(main_, shape, params, stream);
    if (route_.reduces()) reduce(operands, scratch, stream);
  }

 private:
  hopper::GemmOutput final_output(const GemmOperands& operands) const {
    const MatrixLayout c = route_.layout.c.value_or(MatrixLayout{});
    return {.d = operands.d,
            .c = operands.c,
            .d_ld = route_.layout.d.ld,
            .d_batch_stride = route_.layout.d.batch_stride,
            .c_ld = c.ld,
            .c_batch_stride = c.batch_stride,
            .m = static_cast<int>(route_.problem.m),
            .n = static_cast<int>(route_.problem.out_columns()),
            .form = route_.form.params(operands)};
  }

  hopper::GemmOutput partial_output(const GemmOperands& operands, const Scratch& scratch) const {
    const MatrixLayout layout = route_.main_layout();
    return {.d = scratch.data,
            .d_ld = layout.ld,
            .d_batch_stride = layout.batch_stride,
            .m = static_cast<int>(route_.problem.m),
            .n = static_cast<int>(layout.ld),
            .form = route_.main_form().params(operands)};
  }

  void reduce(const GemmOperands& operands, const Scratch& scratch, Stream stream) const {
    constexpr unsigned kThreads = 128;
    const MatrixLayout layout = route_.main_layout();
    const hopper::ReduceParams params{final_output(operands), scratch.data, layout.ld,
                                      static_cast<int>(route_.problem.g), route_.config.split_k};
    const int64_t quads = route_.problem.g * route_.problem.m * ceil_div(route_.problem.out_columns(), 4);
    const auto blocks = static_cast<unsigned>(ceil_div(quads, kThreads));
    device_.launch(reduce_, {.grid_x = blocks, .threads = kThreads, .overlaps_previous = true}, params,
                   stream);
  }

  Device& device_;
  HopperRoute route_;
  OperandFeed rows_;
  OperandFeed columns_;
  Function main_;
  Function reduce_;
  LaunchShape shape_;
  hopper::GemmParams params_;
  bool stages_c_;
  std::optional<cuda::TiledTensor> scale_tensor_;
};

std::vector<KernelSource> sources(const Target& /*target*/, const GemmProblem& problem,
                                  const HopperGemmConfig& config, const GemmLayout& layout) {
  const HopperRoute route(problem, config, layout);
  std::vector<KernelSource> all{main_source(route)};
  if (route.reduces()) all.push_back(reduce_source(route));
  for (const HopperOperand* operand : {&route.rows, &route.columns}) {
    if (operand->repack) all.push_back(operand->repack->source());
  }
  return all;
}

std::unique_ptr<GemmLauncher> prepare_hopper(Device& device, const GemmProblem& problem,
                                             const HopperGemmConfig& config, const GemmLayout& layout) {
  return std::make_unique<HopperGemm>(device, HopperRoute(problem, config, layout));
}

int shared_bytes(const Target& /*target*/, const GemmProblem& problem, const HopperGemmConfig& config,
                 const GemmLayout& layout) {
  const HopperRoute route(problem, config, layout);
  return route.tile.shared_bytes(route.config.stages);
}

}  // namespace

const GemmPlan<HopperGemmConfig> HopperGemmFamily::plan{
    .sources = sources, .prepare = prepare_hopper, .shared_bytes = shared_bytes};

}  // namespace tiletune
