#include "kernels/gemm/hopper/route.hpp"
#include "kernels/runtime/cuda/wgmma.hpp"
#include "kernels/runtime/prelude.hpp"

namespace tiletune {
namespace {

// The constants for output.cuh. Partial sums (`finishes` is false) are stored without an epilogue.
Prelude output_prelude(const HopperRoute& route, bool finishes) {
  return Prelude()
      .append((finishes ? route.form : route.main_form()).constants())
      .set("kIntegerSums", is_integer(route.problem.a_type))
      .set("kOutType", finishes ? route.problem.out_type : route.main_type())
      .set("kAlignedOutput", !finishes || route.is_d_aligned());
}

}  // namespace

KernelSource main_source(const HopperRoute& route) {
  const HopperGemmTile& tile = route.tile;
  Prelude prelude = output_prelude(route, !route.reduces());
  prelude.set("kInBytes", size_of(route.problem.a_type))
      .set("kTileRows", tile.rows)
      .set("kTileColumns", tile.columns)
      .set("kLoadedColumns", tile.loaded_columns)
      .set("kInstructionColumns", tile.instruction_columns)
      .set("kSlabs", tile.slabs)
      .set("kConsumers", tile.consumers)
      .set("kThreads", tile.registers.threads)
      .set("kBlocksPerSm", tile.registers.blocks_per_sm)
      .set("kConsumerRegisters", tile.registers.consumer)
      .set("kProducerRegisters", tile.registers.producer)
      .set("kPingPong", route.config.schedule == kPingPongSchedule)
      .set("kClusterSplit", route.config.schedule == kClusterSplitSchedule)
      .set("kSwapped", route.config.swap_ab != 0)
      .set("kStagedOutput", route.config.store_buffers != 0)
      .set("kResidualSteps", route.residual_steps())
      .set("kScaleBuffers", tile.scale_buffers)
      .set("kScaleBufferBytes", tile.scale_buffer_bytes)
      .set("kScalesByRow", route.keeps_scales_by_row())
      .set("kScaleGranule", tile.scale_granule)
      .set("kPartials", tile.partials)
      .set("kTakesTurns", route.config.schedule == kTurnsSchedule)
      .set("kRowsTransposed", route.rows.transposed)
      .set("kColumnsTransposed", route.columns.transposed)
      .append(cuda::wgmma_source({.function = "multiply",
                                  .columns = tile.instruction_columns,
                                  .a_type = route.rows.type,
                                  .b_type = route.columns.type,
                                  .a_transposed = route.rows.transposed,
                                  .b_transposed = route.columns.transposed}));
  return compose_source("hopper_gemm", prelude.text(), {"kernels/gemm/hopper/gemm.hip"});
}

KernelSource reduce_source(const HopperRoute& route) {
  return compose_source("hopper_gemm_reduce", output_prelude(route, true).text(),
                        {"kernels/gemm/hopper/reduce.hip"});
}

}  // namespace tiletune
