#include "kernels/gemm/hopper/space/tile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/gemm/hopper/family.hpp"
#include "kernels/gemm/hopper/params.h"
#include "kernels/space/most_promising.hpp"

namespace tiletune {
namespace {

constexpr auto kFields = std::to_array<Field<HopperGemmConfig>>({
    {&HopperGemmConfig::block_m, {"block_m", "rows of a block's output tile", FieldRole::tile_rows}},
    {&HopperGemmConfig::block_n, {"block_n", "columns of a block's output tile", FieldRole::tile_columns}},
    {&HopperGemmConfig::block_k, {"block_k", "elements of K in one step", FieldRole::tile_depth}},
    {&HopperGemmConfig::consumers, {"consumers", "warpgroups that multiply", FieldRole::workers, "waves_m"}},
    {&HopperGemmConfig::promoted_columns,
     {"promoted_columns", "columns of the fp8 sums that are promoted to f32 at once; 0 is the whole tile",
      FieldRole::other, "instruction"}},
    {&HopperGemmConfig::prefetch_steps,
     {"prefetch_steps", "K steps that are prefetched into L2", FieldRole::other, "kpack"}},
    {&HopperGemmConfig::stages, {"stages", "K steps that are in flight at once", FieldRole::stages}},
    {&HopperGemmConfig::split_k,
     {"split_k", "parts of K, added in a fixed order; 1 is off", FieldRole::split}},
    {&HopperGemmConfig::group_m, {"group_m", "rows of tiles that are walked together, for cache reuse"}},
    {&HopperGemmConfig::cluster_m,
     {"cluster_m", "blocks along M that share loads by multicast", FieldRole::cluster_rows}},
    {&HopperGemmConfig::cluster_n,
     {"cluster_n", "blocks along N that share loads by multicast", FieldRole::cluster_columns}},
    {&HopperGemmConfig::schedule,
     {"schedule",
      "0 a block per tile, 1 persistent, 2 ping-pong, 3 K split over a cluster, 4 turns at each step"}},
    {&HopperGemmConfig::swap_ab, {"swap_ab", "1 computes the transposed product, which suits a small M"}},
    {&HopperGemmConfig::store_buffers,
     {"store_buffers", "shared memory buffers that a warp stores through; 0 stores from registers",
      FieldRole::other, "store"}},
});

using Reason = std::optional<std::string>;

constexpr int kMostParts = 64;
constexpr int kMostPrefetchedSteps = 64;

bool is_one_of(int value, std::initializer_list<int> allowed) {
  return std::ranges::find(allowed, value) != allowed.end();
}

bool has_instruction(DataType type) {
  return size_of(type) == 2 || type == DataType::i8 || type == DataType::e4m3 || type == DataType::e5m2;
}

Reason why_out_of_range(const GemmProblem& problem, const HopperGemmConfig& config) {
  if (config.promoted_columns < 0 || config.promoted_columns > 256)
    return "promoted_columns must be 0 to 256";
  if (config.prefetch_steps < 0 || config.prefetch_steps > kMostPrefetchedSteps)
    return "prefetch_steps must be 0 to 64";
  const int slab = kHopperRowBytes / size_of(problem.a_type);
  if (std::min(config.block_m, config.block_n) < 8 || std::max(config.block_m, config.block_n) > 256)
    return "block_m and block_n must be 8 to 256";
  if (!is_one_of(config.block_k, {slab, 2 * slab, 4 * slab}))
    return fmt::format("block_k must be 1, 2 or 4 times {}", slab);
  if (!is_one_of(config.consumers, {1, 2, 3})) return "consumers must be 1 to 3";
  if (config.stages < 2 || config.stages > tt::hopper::kMostStages) return "stages must be 2 to 32";
  if (config.split_k < 1 || config.split_k > kMostParts) return "split_k must be 1 to 64";
  if (config.group_m < 1) return "group_m must be positive";
  if (std::min(config.cluster_m, config.cluster_n) < 1 ||
      int64_t{config.cluster_m} * config.cluster_n > tt::hopper::kMostClusterBlocks) {
    return "a cluster must be 1 to 8 blocks";
  }
  if (!is_one_of(config.schedule, {0, 1, 2, 3, 4})) return "schedule must be 0 to 4";
  if (!is_one_of(config.swap_ab, {0, 1})) return "swap_ab must be 0 or 1";
  if (!is_one_of(config.store_buffers, {0, 1, 2})) return "store_buffers must be 0 to 2";
  return std::nullopt;
}

Reason why_misshapen(const GemmProblem& problem, const HopperGemmConfig& config, const HopperGemmTile& tile) {
  const bool ping_pong = config.schedule == kPingPongSchedule;
  if (ping_pong && tile.consumers != 2) return "ping-pong takes two consumer warpgroups";
  if (tile.rows % (ping_pong ? 64 : 64 * tile.consumers) != 0)
    return "each consumer warpgroup needs a multiple of 64 rows";
  if (!promotes(problem) && (config.promoted_columns != 0 || config.schedule == kTurnsSchedule)) {
    return "promoted_columns and schedule 4 are for 8-bit floats without fast accumulation";
  }
  if (config.promoted_columns != 0 &&
      (config.promoted_columns >= tile.columns || tile.columns % config.promoted_columns != 0)) {
    return "promoted_columns must divide the tile's columns into several pieces";
  }
  const int step = problem.a_type == DataType::i8 && tile.columns > 32 ? 16 : 8;
  if (tile.columns % step != 0 || tile.instruction_columns % step != 0) {
    return fmt::format("wgmma needs a multiple of {} columns", step);
  }
  if ((tile.rows_transposed ? 64 : tile.rows) % (8 * tile.cluster_columns) != 0 ||
      (tile.columns_transposed ? 64 : tile.columns) % (8 * tile.cluster_rows) != 0) {
    return "the cluster does not divide a tile's loads into slices of 8 rows";
  }
  if (!tile.registers.fits) return "the accumulators do not fit in registers";
  if (config.store_buffers != 0 &&
      (tile.columns % 16 != 0 || (problem.out_type == DataType::i8 && config.split_k == 1))) {
    return "a staged store needs a multiple of 16 columns, and an output of 16 or 32 bits";
  }
  if (config.schedule == kClusterSplitSchedule &&
      (config.split_k < 2 || config.split_k > tt::hopper::kMostClusterBlocks ||
       config.cluster_m * config.cluster_n > 1 || config.store_buffers != 0)) {
    return "a split over a cluster takes 2 to 8 parts, no multicast and no store_buffers";
  }
  return std::nullopt;
}

Reason why_not(const Target& target, const GemmProblem& problem, const HopperGemmConfig& config) {
  if (!has_instruction(problem.a_type) || !has_instruction(problem.b_type)) {
    return fmt::format("wgmma has no exact product of {} and {}", to_string(problem.a_type),
                       to_string(problem.b_type));
  }
  if (auto reason = why_out_of_range(problem, config)) return reason;
  const HopperGemmTile tile(problem, config);
  if (auto reason = why_misshapen(problem, config, tile)) return reason;
  if (tile.shared_bytes(config.stages) > target.shared_bytes) {
    return fmt::format("it needs {} bytes of shared memory, and a block has {}",
                       tile.shared_bytes(config.stages), target.shared_bytes);
  }
  if (config.split_k > tile.k_steps) return "split_k leaves a part of K empty";
  constexpr int64_t kMostBlocks = std::numeric_limits<int32_t>::max();
  if (tile.items * tile.cluster_blocks > kMostBlocks) return "the problem has too many tiles for one grid";
  if (config.split_k > 1 &&
      static_cast<double>(problem.g) * static_cast<double>(problem.m * round_up(problem.n, 4)) >
          kMostBlocks) {
    return "the output is too large for split_k";
  }
  return std::nullopt;
}

// The choices that are compiled in. The rest are arguments, and cost no compilation.
struct Shape {
  int rows;
  int consumers;
  HopperGemmSchedule schedule;
  std::vector<int> columns;
};

// Promotion takes the widest instruction that fits, and the widest that fits twice.
void add_choice(const GemmProblem& problem, HopperGemmConfig config, std::vector<HopperGemmConfig>& choices) {
  if (!promotes(problem)) return choices.push_back(config);
  const int columns = HopperGemmTile(problem, config).columns;
  for (int pieces = 1; pieces == 1 || columns / pieces >= 64; pieces *= 2) {
    config.promoted_columns = pieces == 1 ? 0 : columns / pieces;
    const HopperGemmTile tile(problem, config);
    if (!tile.registers.fits) continue;
    choices.push_back(config);
    if (tile.partials < 2) continue;
    // Turns cost more than they gain unless a step is long.
    if (config.schedule == kTilePerBlockSchedule && tile.consumers > 1 &&
        tile.slabs * tile.rows_per_consumer * columns >= 64 * 256) {
      config.schedule = kTurnsSchedule;
      choices.push_back(config);
    }
    return;
  }
}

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
      {128, 2, kPingPongSchedule, {64, 96, 128, 160, 192}},
      {64, 1, kClusterSplitSchedule, {8, 16, 32, 64, 80, 96, 128, 160}},
      {128, 2, kClusterSplitSchedule, {16, 32, 64, 80, 96, 128, 160, 192, 256}},
  };
  std::vector<HopperGemmConfig> choices;
  for (const Shape& shape : shapes) {
    for (const int columns : shape.columns) {
      for (const int swapped : {0, 1}) {
        // A tile wider than the narrowest one that covers the problem only adds waste.
        const int64_t extent = swapped != 0 ? problem.m : problem.n;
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

// Splits that bring the tiles up to about one or two blocks for each SM.
std::vector<int> splits_of(const Target& target, const GemmProblem& problem, const HopperGemmConfig& choice) {
  const HopperGemmTile tile(problem, choice);
  const bool in_cluster = choice.schedule == kClusterSplitSchedule;
  std::vector<int> splits;
  if (!in_cluster) splits.push_back(1);
  if (choice.schedule == kPingPongSchedule || tile.items >= target.cus) return splits;
  const int64_t most =
      std::min<int64_t>(in_cluster ? tt::hopper::kMostClusterBlocks : kMostParts, tile.k_steps / 2);
  for (const int blocks : {target.cus * 10 / 11, target.cus, target.cus * tile.registers.blocks_per_sm}) {
    const int split = static_cast<int>(std::min(most, blocks / tile.items));
    if (split > 1 && std::ranges::find(splits, split) == splits.end()) splits.push_back(split);
  }
  return splits;
}

// The deepest ring with the SM to itself, and one that leaves room for a second block. A second staging
// buffer is taken where it costs no stage.
std::vector<HopperGemmConfig> fill_shared_memory(const HopperGemmConfig& config, const HopperGemmTile& tile,
                                                 int64_t steps) {
  const int useful = static_cast<int>(std::clamp<int64_t>(steps, 2, 16));
  std::vector<HopperGemmConfig> filled;
  for (int blocks = 1; blocks <= tile.registers.blocks_per_sm; ++blocks) {
    const int room = hopper_shared_bytes_each(blocks) - tt::hopper::kBarrierBytes - tile.staging_bytes;
    HopperGemmConfig each = config;
    each.stages = std::min(room / tile.stage_bytes, useful);
    if (room - each.stages * tile.stage_bytes >= tile.staging_bytes) each.store_buffers *= 2;
    if (each.stages >= std::min(3, useful)) filled.push_back(each);
  }
  return filled;
}

// Memory idles for a few microseconds between two kernels. A small problem can be fetched whole in that time,
// and one that is bound by memory gains what is fetched of it. Any other loses more than it gains.
std::vector<int> prefetches_of(const Target& target, const GemmProblem& problem,
                               const HopperGemmConfig& config, const HopperGemmTile& tile) {
  constexpr double kMostBytesFetchedWhole = 12e6;
  constexpr double kMostProductsPerByte = 70;  // Of 16-bit operands.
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

void add_variants(const Target& target, const GemmProblem& problem, HopperGemmConfig config,
                  std::vector<HopperGemmConfig>& variants) {
  const HopperGemmTile tile(problem, config);
  const int64_t waves = ceil_div(tile.items * tile.cluster_blocks, target.cus);
  if (config.schedule == kPingPongSchedule && waves == 1) return;
  // Large clusters leave SMs idle. At the power limit a short timing run hides that loss, as the other SMs
  // run faster.
  const bool reaches_power_limit = problem.flops() * size_of(problem.a_type) > 1.5e11;
  if (tile.cluster_blocks > 2 && waves > 3 && reaches_power_limit) return;
  if (config.schedule == kTilePerBlockSchedule && waves > 1 && config.split_k == 1)
    config.schedule = kPersistentSchedule;
  const int unit_rows = tile.rows * tile.cluster_rows;
  for (HopperGemmConfig variant :
       fill_shared_memory(config, tile, waves * ceil_div(tile.k_steps, config.split_k))) {
    variant.group_m = std::max(1, 2048 / unit_rows);
    if (why_not(target, problem, variant)) continue;
    for (const int steps : prefetches_of(target, problem, variant, tile)) {
      variant.prefetch_steps = steps;
      variants.push_back(variant);
    }
    if (waves > 1 && tile.row_units * unit_rows > 1024 && tile.column_units > 1) {
      variant.prefetch_steps = 0;
      variant.group_m = std::max(1, 1024 / unit_rows);
      variants.push_back(variant);
    }
  }
}

std::vector<HopperGemmConfig> variants_of(const Target& target, const GemmProblem& problem,
                                          const HopperGemmConfig& choice) {
  std::vector<HopperGemmConfig> variants;
  for (const int split : splits_of(target, problem, choice)) {
    for (const auto& [cluster_m, cluster_n] :
         {std::pair{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}, {4, 2}, {2, 4}}) {
      // A pair may overhang the edge once, but a larger cluster has to fit.
      const auto fits = [&](int64_t tiles, int blocks) {
        return blocks == 2 ? tiles >= 2 : tiles % blocks == 0;
      };
      if (!fits(ceil_div(problem.m, choice.block_m), cluster_m) ||
          !fits(ceil_div(problem.n, choice.block_n), cluster_n))
        continue;
      HopperGemmConfig config = choice;
      config.split_k = split;
      config.cluster_m = cluster_m;
      config.cluster_n = cluster_n;
      add_variants(target, problem, config, variants);
    }
  }
  return variants;
}

std::vector<HopperGemmConfig> candidates(const Target& target, const GemmProblem& problem) {
  constexpr size_t kMostSources = 32;
  // A long run is estimated well, and its timing is too noisy to be given many near misses.
  const auto slowest_kept = [](double least) { return std::min(1.3 * least, 1.13 * least + 6000); };
  if (!has_instruction(problem.a_type) || !has_instruction(problem.b_type)) return {};
  std::vector<std::vector<HopperGemmConfig>> sources;
  for (const HopperGemmConfig& choice : compiled_choices(problem))
    sources.push_back(variants_of(target, problem, choice));
  return most_promising(
      sources, [&](const HopperGemmConfig& config) { return estimate_cycles(target, problem, config); },
      kMostSources, slowest_kept);
}

}  // namespace

bool needs_repack(const GemmProblem& problem) {
  const int bytes = size_of(problem.a_type);
  const auto repacks = [&](int64_t extent, bool k_contiguous) {
    if (bytes == 1 && !k_contiguous) return true;
    const auto [line, lines] = k_contiguous ? std::pair(problem.k, extent) : std::pair(extent, problem.k);
    return line * bytes % 16 != 0 && (lines > 1 || problem.g > 1);
  };
  return repacks(problem.m, !problem.trans_a) || repacks(problem.n, problem.trans_b);
}

bool is_too_small_to_repack(const GemmProblem& problem) {
  // On an H100 a repack adds 2 µs or more, in which narrow loads feed about this many multiply-adds.
  constexpr double kMostProducts = 64e6;
  return needs_repack(problem) && problem.flops() / 2 <= kMostProducts;
}

const FamilySpace<GemmProblem, HopperGemmConfig> HopperGemmFamily::space{
    .number = 2,
    .name = "hopper",
    .fields = kFields,
    .is_in_v1 = true,
    .runs_on = [](const Target& target) { return target.features().has_wgmma; },
    .revision = [](const Target&) { return 2; },
    .why_not = why_not,
    .candidates = candidates,
    .gives_way = is_too_small_to_repack,
    .estimate = estimate_cycles};

}  // namespace tiletune
