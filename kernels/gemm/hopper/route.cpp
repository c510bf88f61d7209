#include "kernels/gemm/hopper/route.hpp"

namespace tiletune {
namespace {

HopperOperand route_operand(const StoredOperand& stored, const GemmProblem& problem, int tile_extent,
                            int sharers, size_t& scratch_bytes) {
  const int bytes = size_of(stored.type);
  const int64_t batches = stored.layout.batch_stride == 0 ? 1 : stored.matrices;
  const bool transposes = stored.needs_transposing();
  HopperOperand operand{.type = stored.type, .transposed = !stored.k_contiguous && !transposes};
  cuda::TiledTensor& tensor = operand.tensor;
  tensor = {.element_bytes = bytes,
            .sizes = {problem.k, stored.extent, batches, 1},
            .strides = {stored.layout.ld, stored.layout.batch_stride, 0},
            .box = {kHopperRowBytes / bytes,
                    (operand.transposed ? kHopperRowBytes / bytes : tile_extent) / sharers, 1, 1}};
  if (operand.transposed) std::swap(tensor.sizes[0], tensor.sizes[1]);
  if (!transposes && tensor.fits_tma(stored.layout.alignment)) return operand;

  const int64_t ld = operand.repack.emplace(stored, problem, scratch_bytes).layout().ld;
  tensor.strides = {ld, ld * tensor.sizes[1], 0};
  return operand;
}

cuda::TiledTensor output_tensor(DataType type, const MatrixLayout& layout, int64_t batches, int64_t m,
                                int64_t n) {
  return {.element_bytes = size_of(type),
          .sizes = {n, m, batches, 1},
          .strides = {layout.ld, layout.batch_stride, 0}};
}

}  // namespace

HopperRoute::HopperRoute(const GemmProblem& gemm, const HopperGemmConfig& gemm_config,
                         const GemmLayout& gemm_layout)
    : problem(gemm),
      config(gemm_config),
      layout(gemm_layout),
      form(gemm, gemm_layout),
      tile(gemm, gemm_config) {
  if (reduces()) scratch_bytes = main_layout().batch_stride * problem.g * config.split_k * 4;
  StoredOperand first = StoredOperand::a_of(problem, layout);
  StoredOperand second = StoredOperand::b_of(problem, layout);
  if (config.swap_ab != 0) std::swap(first, second);
  rows = route_operand(first, problem, tile.out_rows, tile.cluster_columns, scratch_bytes);
  columns = route_operand(second, problem, tile.out_columns, tile.cluster_rows, scratch_bytes);
  // With one slab in a step, fetching the next slab too only delays the first step.
  const bool has_wide_steps = tile.slabs > 1;
  // Each group has its own B, which only that group's tiles read.
  const bool rereads_b = tile.m_units > std::max<int64_t>(problem.groups, 1);
  (config.swap_ab != 0 ? rows : columns).tensor.is_reread = has_wide_steps && rereads_b;
  (config.swap_ab != 0 ? columns : rows).tensor.is_reread = has_wide_steps && tile.n_units > 1;
}

DataType HopperRoute::main_type() const {
  if (!reduces()) return problem.out_type;
  return is_integer(problem.a_type) ? DataType::i32 : DataType::f32;
}

MatrixLayout HopperRoute::main_layout() const {
  if (!reduces()) return layout.d;
  const int64_t ld = round_up(problem.n, 4);
  return {.ld = ld, .batch_stride = ld * problem.m};
}

cuda::TiledTensor HopperRoute::main_output(bool tail) const {
  cuda::TiledTensor tensor =
      output_tensor(main_type(), main_layout(), problem.g * (reduces() ? config.split_k : 1), problem.m,
                    reduces() ? main_layout().ld : problem.out_columns());
  const int chunk = kHopperRowBytes / size_of(main_type());
  tensor.box = {tail ? tile.out_columns % chunk : chunk, 16, 1, 1};
  tensor.swizzled = !tail && config.swap_ab == 0;
  if (config.swap_ab != 0) std::swap(tensor.box[0], tensor.box[1]);
  return tensor;
}

cuda::TiledTensor HopperRoute::c_tensor() const {
  const MatrixLayout c = layout.c.value_or(MatrixLayout{});
  cuda::TiledTensor tensor = output_tensor(problem.out_type, c, c.batch_stride == 0 ? 1 : problem.g,
                                           problem.m, problem.out_columns());
  tensor.box = {kHopperRowBytes / size_of(problem.out_type), tile.rows, 1, 1};
  return tensor;
}

int HopperRoute::residual_steps() const {
  if (!layout.c || !main_form().reads_c() || config.swap_ab != 0 || config.store_buffers == 0) return 0;
  const cuda::TiledTensor c = c_tensor();
  const int64_t steps =
      ceil_div(ceil_div(tile.out_columns, c.box[0]), tile.stage_bytes / (tile.rows * kHopperRowBytes));
  // A consumer still holds its last stage of K when it waits for them.
  return c.fits_tma(layout.c->alignment) && steps < config.stages ? static_cast<int>(steps) : 0;
}

bool HopperRoute::keeps_scales_by_row() const {
  const ScaleLayout scales = scale_a_layout(problem, layout);
  return problem.scales == Scales::block && config.swap_ab == 0 && scales.depth_stride <= scales.line_stride;
}

std::optional<cuda::TiledTensor> HopperRoute::scale_tensor() const {
  if (problem.scales != Scales::block || config.swap_ab != 0) return std::nullopt;
  const ScaleLayout scales = scale_a_layout(problem, layout);
  const bool by_row = keeps_scales_by_row();
  cuda::TiledTensor tensor{
      .element_bytes = sizeof(float),
      .sizes = {problem.m, ceil_div(problem.k, kScaleBlock), scales.batch_stride == 0 ? 1 : problem.g, 1},
      .strides = {by_row ? scales.line_stride : scales.depth_stride, scales.batch_stride, 0},
      .box = {tile.rows, tt::hopper::kScaleBufferSlabs, 1, 1},
      .swizzled = false,
      .is_reread = false};
  if (by_row) {
    std::swap(tensor.sizes[0], tensor.sizes[1]);
    std::swap(tensor.box[0], tensor.box[1]);
  }
  const bool is_contiguous = (by_row ? scales.depth_stride : scales.line_stride) == 1;
  return is_contiguous && tensor.fits_tma(16) ? std::optional(tensor) : std::nullopt;
}

bool HopperRoute::is_d_aligned() const {
  return problem.out_columns() * size_of(problem.out_type) % 16 == 0 &&
         output_tensor(problem.out_type, layout.d, problem.g, problem.m, problem.out_columns())
             .fits_tma(layout.d.alignment);
}

}  // namespace tiletune
