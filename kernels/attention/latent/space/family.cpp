#include "kernels/attention/latent/family.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "kernels/attention/latent/params.h"

// The latent attention's fields, its revision, and the rules that say which configs apply to a problem.
namespace tiletune {
namespace latent_space {
namespace {

using tt::latent::kStepKeys;
using tt::latent::kTileRows;

constexpr auto kFields = std::to_array<Field<LatentAttentionConfig>>({
    {&LatentAttentionConfig::block_q,
     {"block_q", "rows of a block: heads, then queries", FieldRole::tile_rows}},
    {&LatentAttentionConfig::block_k, {"block_k", "keys in one step", FieldRole::tile_depth}},
    {&LatentAttentionConfig::cluster,
     or_automatic(
         {"cluster", "blocks that share keys by multicast; 0 is automatic", FieldRole::cluster_rows})},
    {&LatentAttentionConfig::ping_pong,
     {"ping_pong", "1 runs half of the second product under the next softmax"}},
});

std::optional<std::string> why_not(const Target& /*target*/, const AttentionProblem& problem,
                                   const LatentAttentionConfig& config) {
  if (!problem.shared_kv || (problem.dim_v != 256 && problem.dim_v != 512) ||
      problem.dim_qk != problem.dim_v + tt::latent::kRotaryColumns) {
    return "the latent family takes -shared_kv true with dimensions 576 and 512, or 320 and 256";
  }
  if (size_of(problem.type) != 2 || problem.kv_type) return "the latent family takes f16 and bf16";
  if (problem.trans_q || problem.trans_out) return "the latent family needs the head dimension contiguous";
  if (problem.with_scale || problem.with_bias || problem.with_mask)
    return "the latent family takes no elementwise scale, bias or mask";
  if (config.block_q != kTileRows || config.block_k != kStepKeys)
    return fmt::format("block_q must be {}, and block_k {}", kTileRows, kStepKeys);
  if (config.cluster != 1 && config.cluster != 2) return "cluster must be 1 or 2";
  if (config.ping_pong != 0 && config.ping_pong != 1) return "ping_pong must be 0 or 1";
  if (problem.heads_q / problem.heads_kv / latent_tile_heads(problem) % config.cluster != 0)
    return "a cluster needs two tiles of heads that share keys";
  if (static_cast<double>(problem.g * problem.heads_q) * static_cast<double>(problem.seq_q) >
      double{std::numeric_limits<int32_t>::max()} / kLongestOverMean)
    return "the problem has too many rows";
  return std::nullopt;
}

std::vector<LatentAttentionConfig> candidates(const Target& /*target*/, const AttentionProblem& /*problem*/) {
  return {{kTileRows, kStepKeys, 2, 1},
          {kTileRows, kStepKeys, 2, 0},
          {kTileRows, kStepKeys, 1, 0},
          {kTileRows, kStepKeys, 1, 1}};
}

std::vector<LatentAttentionConfig> settlings(const Target& /*target*/, const AttentionProblem& /*problem*/,
                                             const LatentAttentionConfig& config) {
  std::vector configs{config, config};
  configs[0].cluster = 2;
  configs[1].cluster = 1;
  return configs;
}

}  // namespace
}  // namespace latent_space

int latent_tile_heads(const AttentionProblem& problem) {
  const int64_t group = problem.heads_q / problem.heads_kv;
  auto heads = static_cast<int>(std::min<int64_t>(group, tt::latent::kTileRows));
  while (group % heads != 0) --heads;
  return heads;
}

const FamilySpace<AttentionProblem, LatentAttentionConfig> LatentAttentionFamily::space{
    .number = 4,
    .name = "latent",
    .fields = latent_space::kFields,
    .runs_on = [](const Target& target) { return target.features().has_wgmma; },
    .revision = [](const Target&) { return 2; },
    .why_not = latent_space::why_not,
    .candidates = latent_space::candidates,
    .settlings = latent_space::settlings};

}  // namespace tiletune
