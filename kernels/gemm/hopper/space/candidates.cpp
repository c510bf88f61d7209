#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/gemm/hopper/params.h"
#include "kernels/gemm/hopper/space/estimate.hpp"
#include "kernels/gemm/hopper/space/space.hpp"
#include "kernels/gemm/hopper/space/tile.hpp"
#include "kernels/space/most_promising.hpp"

// The Hopper gemm's space: tile shapes, crossed with the splits, clusters and stages that suit the problem,
// and then cut down and ordered by the estimate of their time.
namespace tiletune::hopper_space {
namespace {

// Tiles of one height and schedule, and the widths to try them at. Rows and columns are wgmma's.
struct Shape {
  int rows;
  int consumers;
  HopperGemmSchedule schedule;
  std::vector<int> columns;
  bool is_for_gating = false;  // With swap_ab, it needs two blocks of rows in a warpgroup.
};

// The rows of A that share a B: all of them, or those of a long group.
int64_t long_run(const GemmProblem& problem) {
  return problem.is_grouped() ? std::min(problem.m, ceil_div(2 * problem.m, problem.groups)) : problem.m;
}

// Adds the config. For promoted fp8 it adds one for each wgmma width whose partial sums fit in registers,
// halving the width until two sets of them fit.
void add_choice(const GemmProblem& problem, HopperGemmConfig config, std::vector<HopperGemmConfig>& choices) {
  if (!promotes(problem)) return choices.push_back(config);
  const int columns = HopperGemmTile(problem, config).columns;
  for (int pieces = 1; pieces == 1 || columns / pieces >= 64; pieces *= 2) {
    config.promoted_columns = pieces == 1 ? 0 : columns / pieces;
    const HopperGemmTile tile(problem, config);
    if (!tile.registers.fits) continue;
    choices.push_back(config);
    if (tile.partials < 2) continue;
    // Making the warpgroups take turns at each K step pays only if a step has much to multiply.
    if (config.schedule == kTilePerBlockSchedule && tile.consumers > 1 &&
        tile.slabs * tile.rows_per_consumer * columns >= 64 * 256) {
      config.schedule = kTurnsSchedule;
      choices.push_back(config);
    }
    return;
  }
}

// Configs with the fields that are compiled into the kernel. `variants_of` fills in the launch arguments,
// which cost no compilation.
std::vector<HopperGemmConfig> compiled_choices(const GemmProblem& problem) {
  static const std::vector<Shape> shapes{
      {64, 1, kTilePerBlockSchedule, {8, 16, 32, 48, 64, 80, 96, 128, 160, 192, 256}},
      {128,
       2,
       kTilePerBlockSchedule,
       {16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256}},
      {192, 3, kTilePerBlockSchedule, {64, 96, 128, 160, 192}},
      {256, 2, kTilePerBlockSchedule, {64, 96, 112, 128, 160, 192}},
      {64, 2, kPingPongSchedule, {64, 128, 192, 256}},
      {128, 2, kPingPongSchedule, {64, 96, 128, 144, 160, 176, 192}},
      {64, 1, kClusterSplitSchedule, {8, 16, 32, 64, 80, 96, 128, 160}},
      {128, 2, kClusterSplitSchedule, {16, 32, 64, 80, 96, 128, 160, 192, 256}},
      {128, 1, kTilePerBlockSchedule, {8, 16, 32, 48, 64, 96, 128}, true},
      {256, 2, kTilePerBlockSchedule, {16, 32, 48}, true},
      {128, 1, kClusterSplitSchedule, {8, 16, 32, 64}, true},
  };
  std::vector<HopperGemmConfig> choices;
  for (const Shape& shape : shapes) {
    for (const int columns : shape.columns) {
      for (const int swapped : {0, 1}) {
        // A tile wider than the narrowest one that covers the problem only adds waste.
        const int64_t extent = swapped != 0 ? long_run(problem) : problem.n;
        // With swap_ab each thread reads its own elements of C, which is slow unless there are few.
        if (problem.epilogue.residual && swapped != 0 && columns > 64) continue;
        if (shape.is_for_gating && (!problem.epilogue.gated || swapped == 0)) continue;
        if (std::ranges::any_of(shape.columns, [&](int other) { return other < columns && other >= extent; }))
          continue;
        const bool can_stage =
            shape.schedule != kClusterSplitSchedule && columns >= 32 && problem.out_type != DataType::i8;
        for (const int slabs : {1, 2, 4}) {
          if (slabs == 2 && shape.rows + columns > (promotes(problem) ? 256 : 192)) continue;
          if (slabs == 4 && (columns > 32 || shape.rows + columns > 144)) continue;
          add_choice(problem,
                     {.block_m = swapped != 0 ? columns : shape.rows,
                      .block_n = swapped != 0 ? shape.rows : columns,
                      .block_k = slabs * kHopperRowBytes / size_of(problem.a_type),
                      .consumers = shape.consumers,
                      .split_k = 1,
                      .cluster_m = 1,
                      .cluster_n = 1,
                      .schedule = shape.schedule,
                      .swap_ab = swapped,
                      .store_buffers = can_stage ? 1 : 0},
                     choices);
        }
      }
    }
  }
  return choices;
}

// The values of split_k to try. With fewer tiles than SMs, K is split to give each SM one or two blocks.
std::vector<int> splits_of(const Target& target, const GemmProblem& problem, const HopperGemmConfig& choice) {
  const HopperGemmTile tile(problem, choice);
  const bool in_cluster = choice.schedule == kClusterSplitSchedule;
  std::vector<int> splits;
  if (!in_cluster) splits.push_back(1);
  if (choice.schedule == kPingPongSchedule || tile.items >= target.cus || problem.is_grouped()) return splits;
  const int64_t most =
      std::min<int64_t>(in_cluster ? tt::hopper::kMostClusterBlocks : kMostGemmParts, tile.k_steps / 2);
  for (const int blocks : {target.cus * 10 / 11, target.cus, target.cus * tile.registers.blocks_per_sm}) {
    const int split = static_cast<int>(std::min(most, blocks / tile.items));
    if (split > 1 && std::ranges::find(splits, split) == splits.end()) splits.push_back(split);
  }
  return splits;
}

// Chooses `stages`: as many as fit if the block has the SM to itself and, if the registers allow two blocks
// on an SM, as many as fit then. Shared memory that is left over goes to a second store buffer.
std::vector<HopperGemmConfig> fill_shared_memory(const HopperGemmConfig& config, const HopperGemmTile& tile,
                                                 int64_t steps) {
  const int useful = static_cast<int>(std::clamp<int64_t>(steps, 2, 16));
  std::vector<HopperGemmConfig> filled;
  for (int blocks = 1; blocks <= tile.registers.blocks_per_sm; ++blocks) {
    const int room = hopper_shared_bytes_each(blocks) - tile.other_shared_bytes();
    HopperGemmConfig each = config;
    each.stages = std::min(room / tile.stage_bytes, useful);
    if (room - each.stages * tile.stage_bytes >= tile.staging_bytes) each.store_buffers *= 2;
    if (each.stages >= std::min(3, useful)) filled.push_back(each);
  }
  return filled;
}

// The values of prefetch_steps to try. Memory is idle for a few microseconds between two kernels, which is
// enough to prefetch all of a small problem's inputs. A larger problem that is bound by memory saves the time
// of the part that is prefetched. One that is bound by arithmetic only gets slower.
std::vector<int> prefetches_of(const Target& target, const GemmProblem& problem,
                               const HopperGemmConfig& config, const HopperGemmTile& tile) {
  constexpr double kMostBytesFetchedWhole = 12e6;
  constexpr double kMostProductsPerByte = 70;  // Of 16-bit operands.
  if (problem.is_grouped())
    return {0};  // Which tile comes first is not known until the previous kernel ends.
  const auto elements =
      static_cast<double>(problem.m + problem.n) * static_cast<double>(problem.g * problem.k);
  const double bytes = elements * size_of(problem.a_type);
  const int64_t steps = ceil_div(tile.k_steps, config.split_k);
  const int64_t most = std::min<int64_t>(steps, kMostPrefetchedSteps);
  if (bytes <= kMostBytesFetchedWhole) return {0, static_cast<int>(most)};
  if (problem.flops() / 2 > kMostProductsPerByte * 2 * elements) return {0};

  const double rounds = std::max(1.0, static_cast<double>(tile.items * tile.cluster_blocks) / target.cus);
  const auto steps_for = [&](double wanted) {
    return static_cast<int>(std::clamp<int64_t>(std::lround(wanted / bytes * rounds * steps), 1, most));
  };
  return {steps_for(7e6), steps_for(16e6)};
}

// The values of cluster_m and cluster_n to try.
std::vector<std::pair<int, int>> clusters_of(const GemmProblem& problem, const HopperGemmConfig& choice) {
  // Two blocks along a side may reach past the output's edge. Four must divide the tiles evenly.
  const auto fits = [&](int64_t tiles, int blocks) { return blocks == 2 ? tiles >= 2 : tiles % blocks == 0; };
  std::vector<std::pair<int, int>> clusters{{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}, {4, 2}, {2, 4}};
  std::erase_if(clusters, [&](const auto& cluster) {
    return !fits(ceil_div(long_run(problem), choice.block_m), cluster.first) ||
           !fits(ceil_div(problem.n, choice.block_n), cluster.second);
  });
  return clusters;
}

// Clusters of more than two blocks leave some SMs idle. At the power limit the busy SMs then run faster, so
// a short timing run does not show the loss. Such clusters are therefore not offered for long problems.
bool hides_idle_sms(const Target& target, const GemmProblem& problem, const HopperGemmTile& tile) {
  const bool reaches_power_limit = problem.flops() * size_of(problem.a_type) > 1.2e11;
  return tile.cluster_blocks > 2 && tile.items * tile.cluster_blocks > 3 * int64_t{target.cus} &&
         reaches_power_limit;
}

// Adds the config with each choice of stages, prefetch_steps and group_m that is worth timing.
void add_variants(const Target& target, const GemmProblem& problem, HopperGemmConfig config,
                  std::vector<HopperGemmConfig>& variants) {
  const HopperGemmTile tile(problem, config);
  const int64_t waves = ceil_div(tile.items * tile.cluster_blocks, target.cus);
  if (config.schedule == kPingPongSchedule && waves == 1) return;
  if (hides_idle_sms(target, problem, tile)) return;
  if (config.schedule == kTilePerBlockSchedule && waves > 1 && config.split_k == 1)
    config.schedule = kPersistentSchedule;
  const int64_t unit_rows = problem.is_grouped() ? tile.unit_height : tile.rows * tile.cluster_rows;
  for (HopperGemmConfig variant :
       fill_shared_memory(config, tile, waves * ceil_div(tile.k_steps, config.split_k))) {
    variant.group_m = static_cast<int>(std::max<int64_t>(1, 2048 / unit_rows));
    if (why_not(target, problem, variant)) continue;
    for (const int steps : prefetches_of(target, problem, variant, tile)) {
      variant.prefetch_steps = steps;
      variants.push_back(variant);
    }
    const int64_t walked_rows = problem.is_grouped() ? long_run(problem) : tile.row_units * unit_rows;
    if (waves > 1 && walked_rows > 1024 && tile.column_units > 1) {
      variant.prefetch_steps = 0;
      variant.group_m = static_cast<int>(std::max<int64_t>(1, 1024 / unit_rows));
      variants.push_back(variant);
    }
  }
}

// The configs that share one compiled kernel.
std::vector<HopperGemmConfig> variants_of(const Target& target, const GemmProblem& problem,
                                          const HopperGemmConfig& choice) {
  std::vector<HopperGemmConfig> variants;
  for (const int split : splits_of(target, problem, choice)) {
    for (const auto& [cluster_m, cluster_n] : clusters_of(problem, choice)) {
      HopperGemmConfig config = choice;
      config.split_k = split;
      config.cluster_m = cluster_m;
      config.cluster_n = cluster_n;
      add_variants(target, problem, config, variants);
    }
  }
  return variants;
}

}  // namespace

std::vector<HopperGemmConfig> gemm_candidates(const Target& target, const GemmProblem& problem) {
  constexpr size_t kMostSources = 32;
  // Keeps configs within 30% of the best estimate, narrowing to 13% for long kernels. Their estimates are
  // more accurate, and their timings are noisy enough for a slightly slower config to win by chance.
  // The estimate was fitted to plain gemms, so the other forms keep 30% throughout.
  const bool is_plain =
      problem.epilogue == Epilogue{} && !problem.is_grouped() && problem.scales != Scales::block;
  const auto slowest_kept = [is_plain](double least) {
    return is_plain ? std::min(1.3 * least, 1.13 * least + 6000) : 1.3 * least;
  };
  if (!has_wgmma_for(problem.a_type) || !has_wgmma_for(problem.b_type)) return {};
  std::vector<std::vector<HopperGemmConfig>> sources;
  for (const HopperGemmConfig& choice : compiled_choices(problem))
    sources.push_back(variants_of(target, problem, choice));
  return most_promising(
      sources, [&](const HopperGemmConfig& config) { return estimate_cycles(target, problem, config); },
      kMostSources, slowest_kept);
}

std::vector<HopperGemmConfig> gemm_settlings(const Target& target, const GemmProblem& problem,
                                             const HopperGemmConfig& config) {
  HopperGemmConfig least = config;
  if (config.split_k == 0) least.split_k = config.schedule == kClusterSplitSchedule ? 2 : 1;
  least.cluster_m = std::max(config.cluster_m, 1);
  least.cluster_n = std::max(config.cluster_n, 1);
  if (why_not(target, problem, least)) return {least};
  HopperGemmConfig alone = least;
  alone.split_k = alone.cluster_m = alone.cluster_n = 1;
  std::vector<std::pair<double, HopperGemmConfig>> ranked{{estimate_cycles(target, problem, least), least}};
  for (const int split :
       config.split_k == 0 ? splits_of(target, problem, alone) : std::vector{config.split_k}) {
    for (const auto& [cluster_m, cluster_n] : clusters_of(problem, alone)) {
      HopperGemmConfig each = least;
      each.split_k = split;
      if (config.cluster_m == 0) each.cluster_m = cluster_m;
      if (config.cluster_n == 0) each.cluster_n = cluster_n;
      if (!why_not(target, problem, each) && !hides_idle_sms(target, problem, HopperGemmTile(problem, each)))
        ranked.emplace_back(estimate_cycles(target, problem, each), each);
    }
  }
  return {std::ranges::min(ranked, {}, &decltype(ranked)::value_type::first).second};
}

}  // namespace tiletune::hopper_space
