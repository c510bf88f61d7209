// A block makes block_n columns of the intermediate at a time, in shared memory, and multiplies them into its
// tile of D. Going through shared memory lets all waves share even one row, and frees each product's
// instruction from the other's order of lanes.
#include "kernels/gemm_gemm/portable/intermediate.h"
#include "kernels/gemm_gemm/portable/output.h"
#include "kernels/gemm_gemm/portable/products.h"

namespace tt {

template <class Source>
TT_DEVICE Source window_of(const GemmMatrix& matrix, u32 batch, int rows, int depth) {
  return {matrix.data + batch * matrix.batch_bytes, matrix.line_bytes, rows, depth};
}

TT_TUNED_KERNEL(kThreads) void portable_gemm_gemm(const Params params) {
  const u32 tile = params.first_tile + block_x();
  const u32 batch = params.first_batch + block_z();
  const int row = static_cast<int>(tile % params.tiles_m) * config::block_m;
  const int column = static_cast<int>(tile / params.tiles_m) * config::block_o;
  const int first_n = static_cast<int>(block_y()) * params.part_columns;
  const int end_n = first_n + smaller(params.part_columns, params.n - first_n);
  u8* intermediate = block_memory<config::shared_bytes>();
  u8* ring = intermediate + Intermediate::kBytes;
  wait_for_previous_kernel();

  Second::Sums sums = {};
  TT_NO_UNROLL
  for (int n = first_n; n < end_n; n += config::block_n) {
    const int end = smaller(n + config::block_n, end_n);
    First::Sums first_sums = {};
    multiply_first(first_sums, window_of<WindowA>(params.a, batch, params.m, params.k).from(row, 0),
                   window_of<WindowB>(params.b, batch, end, params.k).from(n, 0), ring);
    store_intermediate(first_sums, params.intermediate_scale, end - n, intermediate);
    multiply_second(sums, intermediate, window_of<WindowC>(params.c, batch, params.o, end).from(column, n),
                    ring);
  }
  let_next_kernel_start();
  write_output(sums, params, batch * params.tiles + tile, OutputTile(params, batch, row, column),
               intermediate);
}

}  // namespace tt
