#include "kernels/arch/hopper.cuh"
#include "kernels/gemm/hopper/output.cuh"

// Adds the parts of a split K in a fixed order, four columns to a thread, and finishes D.
TT_KERNEL(tt::hopper::kHelperThreads)
void hopper_gemm_reduce(const __grid_constant__ tt::hopper::ReduceParams params) {
  using namespace tt;
  using namespace tt::hopper;
  struct alignas(16) Quad {
    Sum sums[4];
  };
  constexpr int kLoadsInFlight = 16;
  const u32 quads_per_row = (params.output.n + 3) / 4;
  const u32 rows = params.batches * params.output.m;
  const u32 quad = block_x() * block_threads() + thread_index();
  const u32 row = quad / quads_per_row;
  let_next_kernel_start();
  if (row >= rows) return;
  wait_for_previous_kernel();

  const int batch = row / params.output.m;
  const int column = quad % quads_per_row * 4;
  const Output output(params.output, batch, batch, params.output.m);
  output.finish_quad(row % params.output.m, column, [&](Sum(&sums)[4], int half) {
    const Sum* partials =
        static_cast<const Sum*>(params.partials) + row * params.ld + column + half * params.output.n;
    for (int first = 0; first < params.parts; first += kLoadsInFlight) {
      Quad loaded[kLoadsInFlight] = {};
      TT_UNROLL
      for (int i = 0; i < kLoadsInFlight; ++i) {
        if (first + i < params.parts)
          loaded[i] = *reinterpret_cast<const Quad*>(partials + (first + i) * (rows * params.ld));
      }
      TT_UNROLL
      for (int i = 0; i < kLoadsInFlight * 4; ++i) sums[i % 4] += loaded[i / 4].sums[i % 4];
    }
  });

  // Nobody reads the parts again, so they need not be written to memory. Eight lanes have read each line.
  const i64 part_sums = rows * params.ld;
  if (form::kGated || part_sums % 32 != 0) return;
  __syncwarp();
  for (int part = lane_index() % 8; part < params.parts; part += 8)
    discard_line(static_cast<const Sum*>(params.partials) + part * part_sums + quad / 8 * 32);
}
