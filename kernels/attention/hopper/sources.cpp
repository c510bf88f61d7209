#include "kernels/attention/hopper/sources.hpp"

#include "kernels/runtime/cuda/wgmma.hpp"

namespace tiletune {
namespace {

// 8-bit values widen to f16 in a quarter of the instructions that bf16 takes.
DataType second_product_type(const AttentionProblem& problem) {
  return problem.kv_type ? DataType::f16 : problem.type;
}

}  // namespace

Prelude hopper_attention_prelude(const AttentionProblem& problem, const HopperAttentionConfig& config,
                                 const HopperAttentionTile& tile) {
  Prelude prelude;
  prelude.set("kInType", problem.type)
      .set("kKeyType", problem.key_type())
      .set("kSecondType", second_product_type(problem))
      .set("kOutType", problem.out_type)
      .set("kHasBias", problem.with_bias)
      .set("kHasMask", problem.with_mask)
      .set("kHasSoftcap", problem.softcap)
      .set("kHasSinks", problem.sinks)
      .set("kIsPacked", problem.packed)
      .set("kIsPaged", problem.is_paged())
      .set("kIsScheduled", is_scheduled_on_device(problem))
      .set("kLongestDecodeStep", static_cast<int>(kLongestDecodeStep))
      .set("kBoxKeys", tile.box_keys)
      .set("kCluster", is_scheduled_on_device(problem) ? config.cluster : 0)
      .set("kDimQk", static_cast<int>(problem.dim_qk))
      .set("kDimV", static_cast<int>(problem.dim_v))
      .set("kTileKeys", config.block_k)
      .set("kConsumers", config.consumers)
      .set("kThreads", tile.registers.threads)
      .set("kBlocksPerSm", tile.registers.blocks_per_sm)
      .set("kConsumerRegisters", tile.registers.consumer)
      .set("kProducerRegisters", tile.registers.producer)
      .set("kQueryStages", tile.query_stages)
      .set("kQueriesInRegisters", config.queries_in_registers != 0)
      .set("kTakesTurns", config.ping_pong != 0)
      .set("kOverlaps", config.overlap != 0)
      .set("kPromotes", tile.promoted_bytes > 0)
      .set("kSumsByProduct", tile.output_columns > problem.dim_v)
      .set("kSplitsKeys", config.split_kv > 1);
  for (const bool in_registers : {false, true}) {
    prelude.append(cuda::wgmma_source({.function = "multiply_qk",
                                       .columns = config.block_k,
                                       .a_type = problem.type,
                                       .b_type = problem.type,
                                       .a_in_registers = in_registers}));
  }
  return prelude;
}

KernelSource hopper_attention_source(const AttentionProblem& problem, const HopperAttentionConfig& config) {
  const HopperAttentionTile tile(problem, config);
  Prelude prelude = hopper_attention_prelude(problem, config, tile);
  prelude.append(cuda::wgmma_source({.function = "multiply_pv",
                                     .columns = tile.output_columns,
                                     .a_type = second_product_type(problem),
                                     .b_type = second_product_type(problem),
                                     .a_in_registers = true,
                                     .b_transposed = !is_fp8(problem.type)}));
  if (is_scheduled_on_device(problem)) {
    return compose_source("hopper_scheduled_attention", prelude.text(),
                          {"kernels/attention/hopper/scheduled.hip"});
  }
  return compose_source("hopper_attention", prelude.text(), {"kernels/attention/hopper/attention.hip"});
}

KernelSource hopper_merge_source(const AttentionProblem& problem) {
  return compose_source("hopper_attention_merge", Prelude().set("kOutType", problem.out_type).text(),
                        {"kernels/attention/hopper/merge.hip"});
}

KernelSource hopper_merge_shares_source(const AttentionProblem& problem) {
  // Wide rows take many threads, and fewer registers let more of them run at once.
  const int loads = problem.dim_v > kHopperWidestHead ? 4 : 8;
  return compose_source("hopper_merge_shares",
                        Prelude().set("kOutType", problem.out_type).set("kLoadsInFlight", loads).text(),
                        {"kernels/attention/hopper/merge_shares.hip"});
}

KernelSource hopper_transpose_values_source() {
  return compose_source("hopper_transpose_values", "", {"kernels/attention/hopper/transpose_values.hip"});
}

}  // namespace tiletune
