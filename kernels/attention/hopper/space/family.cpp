#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "kernels/attention/hopper/family.hpp"
#include "kernels/attention/hopper/params.h"
#include "kernels/attention/hopper/space/space.hpp"
#include "kernels/attention/hopper/space/tile.hpp"

// The Hopper attention's fields, its revision, and the rules that say which configs apply to a problem.
namespace tiletune {
namespace hopper_space {
namespace {

constexpr auto kFields = std::to_array<Field<HopperAttentionConfig>>({
    {&HopperAttentionConfig::block_q, {"block_q", "queries of a block", FieldRole::tile_rows}},
    {&HopperAttentionConfig::block_k, {"block_k", "keys in one step", FieldRole::tile_depth}},
    {&HopperAttentionConfig::consumers,
     {"consumers", "warpgroups that multiply, each with 64 queries", FieldRole::workers, "waves"}},
    {&HopperAttentionConfig::queries_in_registers,
     {"queries_in_registers", "1 keeps the queries in registers, and 0 in shared memory", FieldRole::other,
      "qk_instruction"}},
    {&HopperAttentionConfig::stages, {"stages", "key steps that are in flight at once", FieldRole::stages}},
    {&HopperAttentionConfig::split_kv,
     or_automatic({"split_kv", "parts of the keys, merged by log-sum-exp; 1 is off, and 0 automatic",
                   FieldRole::split})},
    {&HopperAttentionConfig::pack_heads,
     {"pack_heads", "1 puts query heads that share keys into one tile", FieldRole::packs_batches}},
    {&HopperAttentionConfig::cluster,
     {"cluster", "blocks that share keys and values by multicast", FieldRole::cluster_rows}},
    {&HopperAttentionConfig::ping_pong,
     {"ping_pong", "1 makes the warpgroups take turns", FieldRole::other, "schedule"}},
    {&HopperAttentionConfig::overlap,
     {"overlap", "1 runs the softmax under the previous step's second product"}},
});

// v1 has a field for where the second product reads the softmax weights. Here that is always registers.
constexpr std::array kV1Constants{V1Constant{"pv_instruction", 1}};

using Reason = std::optional<std::string>;

Reason why_not_problem(const AttentionProblem& problem) {
  if (size_of(problem.type) != 2 && problem.type != DataType::e4m3)
    return "the Hopper family takes f16, bf16 and e4m3";
  if (problem.trans_q || !problem.trans_k || problem.trans_v || problem.trans_out) {
    return "the Hopper family needs the head dimension contiguous";
  }
  if (problem.with_scale) return "the Hopper family takes no elementwise scale";
  if (is_fp8(problem.type) && is_scheduled_on_device(problem))
    return "with 8-bit queries, the Hopper family takes only dense problems without a bias, a mask or "
           "shared_kv";
  if (problem.kv_type && problem.kv_type != DataType::e4m3 && problem.kv_type != DataType::e5m2)
    return "the Hopper family takes 8-bit keys in e4m3 and e5m2";
  if (int{problem.with_bias} + int{problem.with_mask} + int{problem.kv_type.has_value()} > 1)
    return "the Hopper family takes only one of a bias, a mask and 8-bit keys";
  if (problem.trans_bias) return "the Hopper family takes no transposed bias";
  const int step = 16 / size_of(problem.key_type());
  if (problem.dim_qk % step != 0 || problem.dim_v % step != 0 ||
      std::max(problem.dim_qk, problem.dim_v) > kHopperWidestHead) {
    return fmt::format("the Hopper family takes head dimensions that are multiples of {}, up to {}", step,
                       kHopperWidestHead);
  }
  return std::nullopt;
}

Reason why_out_of_range(const AttentionProblem& problem, const HopperAttentionConfig& config) {
  const auto is_flag = [](int value) { return value == 0 || value == 1; };
  if (config.consumers < 1 || config.consumers > 4 || config.block_q != 64 * config.consumers)
    return "consumers must be 1 to 4, and block_q 64 times that";
  const int step = 32 / size_of(problem.type);
  if (config.block_k < step || config.block_k > 256 || config.block_k % step != 0) {
    return fmt::format("block_k must be a multiple of {}, up to 256", step);
  }
  if (!is_flag(config.queries_in_registers)) return "queries_in_registers must be 0 or 1";
  if (config.stages < 2 || config.stages > tt::hopper::kMostKeyStages) return "stages must be 2 to 8";
  if (config.split_kv < 1 || config.split_kv > kMostKeyParts) return "split_kv must be 1 to 256";
  if (config.cluster != 1 && config.cluster != 2) return "cluster must be 1 or 2";
  if (!is_flag(config.pack_heads) || !is_flag(config.ping_pong) || !is_flag(config.overlap))
    return "pack_heads, ping_pong and overlap must be 0 or 1";
  if (config.ping_pong == 1 && config.consumers == 1) return "one warpgroup has no other to take turns with";
  return std::nullopt;
}

Reason why_not_scheduled(const AttentionProblem& problem, const HopperAttentionConfig& config) {
  if (!is_scheduled_on_device(problem)) return std::nullopt;
  if (config.cluster != 1) return "work that is scheduled on the device has no clusters";
  if (config.split_kv > 2) return "the device chooses the parts of the keys, so split_kv must be 1 or 2";
  // The parts' log-sums could not tell apart rows whose bias is the lowest of its type.
  if (problem.with_bias && config.split_kv > 1) return "keys with a bias cannot be split";
  if (must_split_keys(problem) && config.split_kv == 1)
    return "packed sequences with more keys than queries need split_kv 2";
  return std::nullopt;
}

}  // namespace

Reason why_not(const Target& target, const AttentionProblem& problem, const HopperAttentionConfig& config) {
  if (auto reason = why_not_problem(problem)) return reason;
  if (auto reason = why_out_of_range(problem, config)) return reason;
  if (auto reason = why_not_scheduled(problem, config)) return reason;
  if (config.pack_heads != 0 && problem.heads_q / problem.heads_kv > config.block_q)
    return "a group of heads does not fit in block_q";
  const HopperAttentionTile tile(problem, config);
  if (!tile.registers.fits) return "the tiles do not fit in registers";
  if (tile.shared_bytes(config.stages) > target.shared_bytes) {
    return fmt::format("it needs {} bytes of shared memory, and a block has {}",
                       tile.shared_bytes(config.stages), target.shared_bytes);
  }
  if (tile.units * (problem.packed ? kLongestOverMean : config.split_kv) >
      std::numeric_limits<int32_t>::max())
    return "the problem has too many tiles for one grid";
  return std::nullopt;
}

}  // namespace hopper_space

const FamilySpace<AttentionProblem, HopperAttentionConfig> HopperAttentionFamily::space{
    .number = 2,
    .name = "hopper",
    .fields = hopper_space::kFields,
    .is_in_v1 = true,
    .v1_constants = hopper_space::kV1Constants,
    .runs_on = [](const Target& target) { return target.features().has_wgmma; },
    .revision = [](const Target&) { return 3; },
    .why_not = hopper_space::why_not,
    .candidates = hopper_space::attention_candidates,
    .estimate = hopper_space::estimate_cycles,
    .clues = hopper_space::attention_clues,
    .settlings = hopper_space::attention_settlings};

}  // namespace tiletune
