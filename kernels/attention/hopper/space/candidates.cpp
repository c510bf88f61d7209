#include <algorithm>
#include <cmath>
#include <iterator>
#include <tuple>
#include <utility>

#include "kernels/attention/hopper/params.h"
#include "kernels/attention/hopper/space/space.hpp"
#include "kernels/attention/hopper/space/tile.hpp"
#include "kernels/space/most_promising.hpp"

// The Hopper attention's space: tile shapes, crossed with the stages, clusters and splits that suit the
// problem, and then cut down and ordered by the estimate of their time.
namespace tiletune::hopper_space {
namespace {

// Configs with the fields that are compiled into the kernel. Whether the keys are split is compiled in too,
// but `variants_of` chooses that.
std::vector<HopperAttentionConfig> compiled_choices(const AttentionProblem& problem) {
  const bool packs = problem.heads_q > problem.heads_kv && problem.heads_q <= 64 * problem.heads_kv;
  std::vector<HopperAttentionConfig> choices;
  const int64_t rows = problem.seq_q * (packs ? problem.heads_q / problem.heads_kv : 1);
  for (const int consumers : {2, 3, 4, 1}) {
    if (64 * (consumers - 1) >= rows) continue;
    for (const int block_k : {128, 64, 80, 96, 192, 256, 48, 32}) {
      // Fewer than 64 keys a step pay only with few query rows. There the smaller stages leave shared memory
      // for a block of the next kernel to start early.
      // Packed sequences end in part-empty steps, so narrow heads also try 48, with which two blocks fit.
      if (block_k < 64 && rows > 64 && !(problem.packed && problem.dim_qk <= 64 && block_k == 48)) continue;
      for (const int ping_pong : {1, 0}) {
        HopperAttentionConfig config{.block_q = 64 * consumers,
                                     .block_k = block_k,
                                     .consumers = consumers,
                                     .queries_in_registers = 0,
                                     .stages = 2,
                                     .split_kv = 1,
                                     .pack_heads = packs ? 1 : 0,
                                     .cluster = 1,
                                     .ping_pong = ping_pong,
                                     .overlap = 1};
        // Overlap is always faster, so it is turned off only if it needs too many registers.
        if (!HopperAttentionTile(problem, config).registers.fits) config.overlap = 0;
        choices.push_back(config);
        config.queries_in_registers = 1;
        // Widening 8-bit keys leaves shared memory little time for reading queries.
        if ((consumers == 2 && ping_pong == 1) || (consumers == 1 && problem.kv_type))
          choices.push_back(config);
      }
    }
  }
  return choices;
}

// The split_kv with the lowest estimate, or 1 if no split is worth timing.
int best_split(const Target& target, const AttentionProblem& problem, HopperAttentionConfig config) {
  const HopperAttentionTile tile(problem, config);
  const int64_t units = last_round_units(target, config, tile);
  // Under a causal mask the longest tiles run first, so the last of several rounds is short without a split.
  if (units == 0 || (problem.causal && units < tile.units)) return 1;
  const int64_t most_parts = std::clamp<int64_t>(problem.seq_k / config.block_k, 1, kMostKeyParts);
  const bool is_only_round = units * config.cluster < target.cus && units == tile.units;
  int best = 1;
  double least = is_only_round ? HUGE_VAL : estimate_cycles(target, problem, config);
  for (const int rounds : {1, 2, 3}) {
    config.split_kv = static_cast<int>(std::min(rounds * target.cus / (units * config.cluster), most_parts));
    if (config.split_kv < 2) continue;
    const double cycles = estimate_cycles(target, problem, config);
    if (cycles < least) std::tie(best, least) = std::pair(config.split_kv, cycles);
  }
  return best;
}

// The config with each split_kv that is worth timing.
std::vector<HopperAttentionConfig> with_splits(const Target& target, const AttentionProblem& problem,
                                               HopperAttentionConfig config) {
  config.split_kv = must_split_keys(problem) ? 2 : 1;
  std::vector configs{config};
  if (!is_scheduled_on_device(problem)) {
    config.split_kv = best_split(target, problem, config);
  } else if (!problem.packed && !problem.with_bias &&
             HopperAttentionTile(problem, config).units <= 4 * int64_t{target.cus}) {
    config.split_kv = 2;  // The device chooses the parts, so the keys are either split or not.
  }
  if (config.split_kv != configs.front().split_kv) configs.push_back(config);
  return configs;
}

// The config with each choice of cluster, stages and split_kv that is worth timing.
std::vector<HopperAttentionConfig> variants_of(const Target& target, const AttentionProblem& problem,
                                               HopperAttentionConfig config) {
  if (must_split_keys(problem)) config.split_kv = 2;
  if (why_not(target, problem, config)) return {};
  // A stage of 8-bit keys holds half as many bytes in flight.
  const int most_stages = problem.kv_type ? tt::hopper::kMostKeyStages : 4;
  const HopperAttentionTile tile(problem, config);
  const auto deepest_within = [&](int64_t bytes) {
    int stages = 2;
    while (stages < most_stages && tile.shared_bytes(stages + 1) <= bytes) ++stages;
    return stages;
  };
  const int deepest = deepest_within(target.shared_bytes);
  std::vector<int> depths{deepest};
  if (const int halved = deepest_within(hopper_shared_bytes_each(2)); halved != deepest)
    depths.push_back(halved);

  std::vector<HopperAttentionConfig> variants;
  for (const int cluster : {1, 2}) {
    for (const int stages : depths) {
      config.cluster = cluster;
      config.stages = stages;
      // Fewer stages help only if a second block then fits on the SM. A cluster needs two tiles of queries.
      if ((stages < deepest && tile.blocks_per_sm(config.stages) == 1) ||
          (cluster == 2 && (tile.query_units == 1 || is_scheduled_on_device(problem))))
        continue;
      std::ranges::move(with_splits(target, problem, config), std::back_inserter(variants));
    }
  }
  return variants;
}

}  // namespace

std::vector<HopperAttentionConfig> attention_candidates(const Target& target,
                                                        const AttentionProblem& problem) {
  constexpr size_t kMostSources = 16;
  const auto slowest_kept = [](double least) { return 1.3 * least; };
  std::vector<std::vector<HopperAttentionConfig>> sources;
  for (const HopperAttentionConfig& choice : compiled_choices(problem))
    sources.push_back(variants_of(target, problem, choice));
  return most_promising(
      sources, [&](const HopperAttentionConfig& config) { return estimate_cycles(target, problem, config); },
      kMostSources, slowest_kept);
}

std::vector<HopperAttentionConfig> attention_settlings(const Target& target, const AttentionProblem& problem,
                                                       const HopperAttentionConfig& config) {
  HopperAttentionConfig least = config;
  least.split_kv = must_split_keys(problem) ? 2 : 1;
  if (why_not(target, problem, least)) return {least};
  auto configs = with_splits(target, problem, least);
  std::ranges::stable_sort(configs, {},
                           [&](const auto& each) { return estimate_cycles(target, problem, each); });
  return configs;
}

}  // namespace tiletune::hopper_space
