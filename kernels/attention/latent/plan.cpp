#include "kernels/attention/hopper/scheduled_launcher.hpp"
#include "kernels/attention/hopper/sources.hpp"
#include "kernels/attention/latent/family.hpp"
#include "kernels/attention/latent/params.h"
#include "kernels/runtime/cuda/wgmma.hpp"

namespace tiletune {
namespace latent_plan {
namespace {

// The scorer is to the Hopper attention's headers what one of its consumers is.
HopperAttentionConfig as_hopper(const LatentAttentionConfig& config) {
  return {.block_q = config.block_q,
          .block_k = config.block_k,
          .consumers = 1,
          .queries_in_registers = 1,
          .stages = tt::latent::kStages,
          .split_kv = 2,
          .cluster = config.cluster,
          .ping_pong = config.ping_pong};
}

KernelSource source_of(const AttentionProblem& problem, const LatentAttentionConfig& config) {
  const HopperAttentionConfig scorer = as_hopper(config);
  Prelude prelude = hopper_attention_prelude(problem, scorer, HopperAttentionTile(problem, scorer));
  prelude.append(cuda::wgmma_source({.function = "multiply_pv",
                                     .columns = tt::latent::kProductColumns,
                                     .a_type = problem.type,
                                     .b_type = problem.type,
                                     .b_transposed = true}));
  return compose_source("hopper_latent_attention", prelude.text(), {"kernels/attention/latent/latent.hip"});
}

ScheduledKernel kernel_of(const AttentionProblem& problem, const LatentAttentionConfig& config) {
  return {.threads = tt::latent::kBlockThreads,
          .shared_bytes = tt::latent::shared_bytes(static_cast<int>(problem.dim_qk)),
          .block_rows = config.block_q,
          .tile_heads = latent_tile_heads(problem),
          .box_keys = HopperAttentionTile(problem, as_hopper(config)).box_keys,
          .cluster = config.cluster,
          .stages = tt::latent::kStages,
          .splits_keys = true};
}

}  // namespace
}  // namespace latent_plan

const AttentionPlan<LatentAttentionConfig> LatentAttentionFamily::plan{
    .sources =
        [](const Target&, const AttentionProblem& problem, const LatentAttentionConfig& config,
           const AttentionLayout&) {
          return std::vector{latent_plan::source_of(problem, config), hopper_merge_shares_source(problem)};
        },
    .prepare =
        [](Device& device, const AttentionProblem& problem, const LatentAttentionConfig& config,
           const AttentionLayout& layout) {
          return prepare_scheduled(device, problem, latent_plan::source_of(problem, config),
                                   latent_plan::kernel_of(problem, config), layout);
        },
    .shared_bytes =
        [](const Target&, const AttentionProblem& problem, const LatentAttentionConfig& config,
           const AttentionLayout&) { return latent_plan::kernel_of(problem, config).shared_bytes; },
    .why_layout_refused =
        [](const AttentionProblem& problem, const LatentAttentionConfig& config,
           const AttentionLayout& layout) {
          return why_schedule_refuses(problem, latent_plan::kernel_of(problem, config), layout);
        }};

}  // namespace tiletune
