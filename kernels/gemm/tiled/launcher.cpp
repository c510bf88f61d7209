#include "kernels/gemm/tiled/launcher.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.hpp"
#include "kernels/arch/portable_source.hpp"
#include "kernels/gemm/tiled/space/tile_counts.hpp"

namespace tiletune {
namespace {

tt::GemmMatrix strides_of(DataType type, const MatrixLayout& layout) {
  return {.line_bytes = layout.ld * size_of(type), .batch_bytes = layout.batch_stride * size_of(type)};
}

unsigned modulo_word(float whole) {
  return std::isfinite(whole) ? static_cast<unsigned>(static_cast<int64_t>(std::fmod(whole, 0x1p32F))) : 0;
}

}  // namespace

int vector_of(DataType type, const MatrixLayout& layout, int64_t line_length, int64_t batches) {
  return portable::widest_vector(type, layout.alignment,
                                 {line_length, layout.ld, batches > 1 ? layout.batch_stride : 0});
}

int output_vector(const GemmProblem& problem, const GemmLayout& layout, int run) {
  const auto widest = [&](const MatrixLayout& matrix) {
    return vector_of(problem.out_type, matrix, problem.out_columns(), problem.g);
  };
  const bool reads_c = GemmForm(problem, layout).reads_c();
  return std::min({widest(layout.d), widest(reads_c ? layout.c.value_or(layout.d) : layout.d), run});
}

TiledGemm::TiledGemm(Device& device, const GemmProblem& problem, const GemmLayout& layout,
                     const GemmTiling& tiling, const KernelSource& source)
    : device_(device),
      form_(problem, layout),
      tiles_(tiled::most_tile_rows(problem, tiling.block_m) * ceil_div(problem.n, tiling.block_n)),
      batches_(problem.g),
      whole_factors_(problem.out_type == DataType::i32) {
  if (tiles_ > std::numeric_limits<int32_t>::max())
    throw InputError("the output is larger than any GPU's memory");
  const Target& target = device.info().target;
  const int64_t part_depth = round_up(ceil_div(problem.k, tiling.split_k), tiling.block_k);
  const int64_t parts = ceil_div(problem.k, part_depth);
  const int64_t tiles_m = tiled::most_tile_rows(problem, tiling.block_m);
  params_ = {.a = strides_of(problem.a_type, layout.a),
             .b = strides_of(problem.b_type, layout.b),
             .c = strides_of(problem.out_type, layout.c.value_or(MatrixLayout{})),
             .d = strides_of(problem.out_type, layout.d),
             .m = static_cast<int>(problem.m),
             .n = static_cast<int>(problem.out_columns()),
             .k = static_cast<int>(problem.k),
             .parts = static_cast<int>(parts),
             .part_depth = static_cast<int>(part_depth),
             .tiles_m = static_cast<unsigned>(tiles_m),
             .tiles_n = static_cast<unsigned>(tiles_ / tiles_m),
             .group_m = static_cast<unsigned>(std::min<int64_t>(tiling.group_m, tiles_m)),
             .chiplets = static_cast<unsigned>(tiling.keeps_tiles_on_chiplet ? target.chiplets : 1)};
  shape_ = portable::launch_shape(target, tiling.waves * target.wave_size, tiling.shared_bytes, parts);
  if (parts > 1) scratch_bytes_ = sizeof(float) * batches_ * tiles_ * parts * tiling.block_m * tiling.block_n;
  function_ = device.kernel(source).function;
}

void TiledGemm::launch(const GemmOperands& operands, const Scratch& scratch, Stream stream) const {
  tt::TiledGemmParams params = params_;
  params.a.data = static_cast<const unsigned char*>(operands.a);
  params.b.data = static_cast<const unsigned char*>(operands.b);
  params.c.data = static_cast<const unsigned char*>(operands.c);
  params.d.data = static_cast<const unsigned char*>(operands.d);
  params.form = form_.params(operands);
  params.partial_sums = static_cast<unsigned char*>(scratch.data);
  params.counters = scratch.counters;
  if (whole_factors_) {
    params.whole_alpha = modulo_word(operands.alpha);
    params.whole_beta = modulo_word(operands.beta);
  }
  portable::for_each_piece(shape_, tiles_, batches_,
                           [&](const LaunchShape& shape, unsigned tile, unsigned batch) {
                             params.first_tile = tile;
                             params.first_batch = batch;
                             device_.launch(function_, shape, params, stream);
                           });
}

}  // namespace tiletune
