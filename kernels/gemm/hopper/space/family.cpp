#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "kernels/gemm/hopper/family.hpp"
#include "kernels/gemm/hopper/params.h"
#include "kernels/gemm/hopper/space/estimate.hpp"
#include "kernels/gemm/hopper/space/space.hpp"
#include "kernels/gemm/hopper/space/tile.hpp"

// The Hopper gemm's fields, its revision, and the rules that say which configs apply to a problem.
namespace tiletune {
namespace hopper_space {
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
     or_automatic(
         {"split_k", "parts of K, added in a fixed order; 1 is off, and 0 automatic", FieldRole::split})},
    {&HopperGemmConfig::group_m, {"group_m", "rows of tiles that are walked together, for cache reuse"}},
    {&HopperGemmConfig::cluster_m,
     or_automatic({"cluster_m", "blocks along M that share loads by multicast; 0 is automatic",
                   FieldRole::cluster_rows})},
    {&HopperGemmConfig::cluster_n,
     or_automatic({"cluster_n", "blocks along N that share loads by multicast; 0 is automatic",
                   FieldRole::cluster_columns})},
    {&HopperGemmConfig::schedule,
     {"schedule",
      "0 a block per tile, 1 persistent, 2 ping-pong, 3 K split over a cluster, 4 turns at each step"}},
    {&HopperGemmConfig::swap_ab, {"swap_ab", "1 computes the transposed product, which suits a small M"}},
    {&HopperGemmConfig::store_buffers,
     {"store_buffers", "shared memory buffers that a warp stores through; 0 stores from registers",
      FieldRole::other, "store"}},
});

using Reason = std::optional<std::string>;

bool is_one_of(int value, std::initializer_list<int> allowed) {
  return std::ranges::find(allowed, value) != allowed.end();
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
  if (config.split_k < 1 || config.split_k > kMostGemmParts) return "split_k must be 1 to 64";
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
  if ((tile.rows_transposed ? 64 : tile.out_rows) % (8 * tile.cluster_columns) != 0 ||
      (tile.columns_transposed ? 64 : tile.out_columns) % (8 * tile.cluster_rows) != 0) {
    return "the cluster does not divide a tile's loads into slices of 8 rows";
  }
  if (!tile.registers.fits) return "the accumulators do not fit in registers";
  if (config.store_buffers != 0 &&
      (tile.out_columns % 16 != 0 || (problem.out_type == DataType::i8 && config.split_k == 1))) {
    return "a staged store needs a multiple of 16 columns, and an output of 16 or 32 bits";
  }
  if (config.schedule == kClusterSplitSchedule &&
      (config.split_k < 2 || config.split_k > tt::hopper::kMostClusterBlocks ||
       config.cluster_m * config.cluster_n > 1 || config.store_buffers != 0)) {
    return "a split over a cluster takes 2 to 8 parts, no multicast and no store_buffers";
  }
  return std::nullopt;
}

Reason why_unfit_for_form(const GemmProblem& problem, const HopperGemmConfig& config,
                          const HopperGemmTile& tile) {
  if (problem.is_grouped() && config.split_k > 1) return "groups take no split_k";
  if (!problem.epilogue.gated) return std::nullopt;
  const int64_t gates = problem.out_columns();
  if (!tile.is_gated) return gates % 4 == 0 ? Reason() : "gating after a split K needs an N that 8 divides";
  const bool swapped = config.swap_ab != 0;
  if (swapped ? tile.rows_per_consumer % 128 != 0 : tile.columns % 16 != 0)
    return "gating needs a multiple of 16 columns, or with swap_ab of 128 rows for each warpgroup";
  if ((swapped ? tile.rows_transposed : tile.columns_transposed) &&
      (config.block_n % 128 != 0 || gates % 8 != 0))
    return "gating with B's N contiguous needs a block_n that 128 divides, and an N that 16 divides";
  if (problem.scales == Scales::block && gates % tile.scale_granule != 0)
    return fmt::format("gating with block scales needs an N that {} divides", 2 * tile.scale_granule);
  return std::nullopt;
}

}  // namespace

bool has_wgmma_for(DataType type) {
  return size_of(type) == 2 || type == DataType::i8 || type == DataType::e4m3 || type == DataType::e5m2;
}

Reason why_not(const Target& target, const GemmProblem& problem, const HopperGemmConfig& config) {
  if (!has_wgmma_for(problem.a_type) || !has_wgmma_for(problem.b_type)) {
    return fmt::format("wgmma has no exact product of {} and {}", to_string(problem.a_type),
                       to_string(problem.b_type));
  }
  if (auto reason = why_out_of_range(problem, config)) return reason;
  const HopperGemmTile tile(problem, config);
  if (auto reason = why_misshapen(problem, config, tile)) return reason;
  if (auto reason = why_unfit_for_form(problem, config, tile)) return reason;
  if (tile.shared_bytes(config.stages) > target.shared_bytes) {
    return fmt::format("it needs {} bytes of shared memory, and a block has {}",
                       tile.shared_bytes(config.stages), target.shared_bytes);
  }
  if (config.split_k > tile.k_steps) return "split_k leaves a part of K empty";
  constexpr int64_t kMostBlocks = std::numeric_limits<int32_t>::max();
  if (tile.most_items * tile.cluster_blocks > kMostBlocks)
    return "the problem has too many tiles for one grid";
  if (config.split_k > 1 &&
      static_cast<double>(problem.g) * static_cast<double>(problem.m * round_up(problem.n, 4)) >
          kMostBlocks) {
    return "the output is too large for split_k";
  }
  return std::nullopt;
}

}  // namespace hopper_space

bool is_too_small_to_repack(const GemmProblem& problem) {
  // On an H100 a repack adds 2 µs or more. In that time the portable family, which reads the operands where
  // they are, does about this many multiply-adds.
  constexpr double kMostProducts = 64e6;
  return needs_repack(problem) && problem.flops() / 2 <= kMostProducts;
}

const FamilySpace<GemmProblem, HopperGemmConfig> HopperGemmFamily::space{
    .number = 2,
    .name = "hopper",
    .fields = hopper_space::kFields,
    .is_in_v1 = true,
    .runs_on = [](const Target& target) { return target.features().has_wgmma; },
    .revision = [](const Target&) { return 3; },
    .why_not = hopper_space::why_not,
    .candidates = hopper_space::gemm_candidates,
    .gives_way = is_too_small_to_repack,
    .estimate =
        [](const Target& target, const GemmProblem& problem, const HopperGemmConfig& config) {
          return hopper_space::estimate_cycles(target, problem, config);
        },
    .clues = hopper_space::gemm_clues,
    .settlings = hopper_space::gemm_settlings};

}  // namespace tiletune
