#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/gemm/hopper/space/estimate.hpp"

// Fits the constants of the Hopper gemm's estimate to times, and scores a set of constants.
namespace tiletune::hopper_space {

struct CostField {
  std::string_view name;
  double GemmCosts::* member;
};

inline constexpr auto kCostFields = std::to_array<CostField>({
    {"launch_cycles", &GemmCosts::launch_cycles},
    {"cluster_launch_cycles", &GemmCosts::cluster_launch_cycles},
    {"late_start_cycles", &GemmCosts::late_start_cycles},
    {"late_prefetch_slab_cycles", &GemmCosts::late_prefetch_slab_cycles},
    {"repack_cycles", &GemmCosts::repack_cycles},
    {"repack_bytes_per_cycle", &GemmCosts::repack_bytes_per_cycle},
    {"early_prefetch_bytes", &GemmCosts::early_prefetch_bytes},
    {"late_prefetch_bytes", &GemmCosts::late_prefetch_bytes},
    {"excess_prefetch_fraction", &GemmCosts::excess_prefetch_fraction},
    {"prefetch_latency_fraction", &GemmCosts::prefetch_latency_fraction},
    {"memory_bytes_per_cycle", &GemmCosts::memory_bytes_per_cycle},
    {"l2_bytes_per_cycle", &GemmCosts::l2_bytes_per_cycle},
    {"load_latency_cycles", &GemmCosts::load_latency_cycles},
    {"stage_wait_cycles", &GemmCosts::stage_wait_cycles},
    {"narrow_wgmma_cycles", &GemmCosts::narrow_wgmma_cycles},
    {"promotion_fraction", &GemmCosts::promotion_fraction},
    {"store_latency_cycles", &GemmCosts::store_latency_cycles},
    {"staged_store_bytes_per_cycle", &GemmCosts::staged_store_bytes_per_cycle},
    {"direct_store_bytes_per_cycle", &GemmCosts::direct_store_bytes_per_cycle},
    {"swapped_store_factor", &GemmCosts::swapped_store_factor},
    {"unaligned_store_factor", &GemmCosts::unaligned_store_factor},
    {"lone_store_fraction", &GemmCosts::lone_store_fraction},
    {"ping_pong_store_fraction", &GemmCosts::ping_pong_store_fraction},
    {"cluster_reduce_cycles", &GemmCosts::cluster_reduce_cycles},
    {"cluster_reduce_element_cycles", &GemmCosts::cluster_reduce_element_cycles},
    {"reduce_kernel_cycles", &GemmCosts::reduce_kernel_cycles},
    {"reduce_part_cycles", &GemmCosts::reduce_part_cycles},
    {"reduce_bytes_per_cycle", &GemmCosts::reduce_bytes_per_cycle},
});
static_assert(sizeof(GemmCosts) == kCostFields.size() * sizeof(double), "List every member of GemmCosts");

struct TimedConfig {
  HopperGemmConfig config;
  double nanoseconds = 0;
};

// One problem, with positive times for two or more configs that apply to it.
struct TimedGemm {
  Target target;
  GemmProblem problem;
  std::vector<TimedConfig> configs;
};

// Nonlinear least squares on log times, from the constants in `start`, which must be positive. A constant
// that affects none of the estimates keeps its value.
GemmCosts fit_costs(std::span<const TimedGemm> gemms, const GemmCosts& start);

// The clock rate that turns the estimates into the times best. Snapshots do not record the real one.
double fitted_gigahertz(std::span<const TimedGemm> gemms, const GemmCosts& costs);

// How many of the problems have an estimate that depends on the constant.
int problems_affected(std::span<const TimedGemm> gemms, const GemmCosts& costs, const CostField& field);

// How well an estimate does on one problem. The winner is the fastest of the problem's timed configs.
struct Score {
  double level_error = 0;   // The mean of log(estimated time / measured time) over the configs.
  double spread_error = 0;  // The root mean square of what remains. Only this can change their order.
  // In the estimate's order, from 1. Configs with equal estimates are ordered by their fields.
  int winner_rank = 0;
  double efficiency_of_1 = 0;   // The winner's time over that of the estimate's first config.
  double efficiency_of_16 = 0;  // The same for the fastest of its first 16.
};

Score score(const TimedGemm& gemm, const GemmCosts& costs, double gigahertz);

}  // namespace tiletune::hopper_space
