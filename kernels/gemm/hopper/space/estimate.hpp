#pragma once

#include "kernels/gemm/hopper/family.hpp"

namespace tiletune::hopper_space {

// The constants of the gemm's estimate that are fitted to measured times. Each name ends in its unit; a
// fraction or a factor has none. Their values are what fits best, not the hardware's specifications.
struct GemmCosts {
  // Starting the kernel.
  double launch_cycles;              // Paid by every config.
  double cluster_launch_cycles;      // Added if the blocks form clusters.
  double late_start_cycles;          // Added if the blocks must wait for the previous kernel's SMs.
  double late_prefetch_slab_cycles;  // Added then for each slab that a block prefetches.
  double repack_cycles;              // Added if an operand is copied first, as is the time of the copy.
  double repack_bytes_per_cycle;     // That copy's rate, counted in the bytes of both operands.

  // Prefetching into L2 while the previous kernel ends.
  double early_prefetch_bytes;       // The most that arrives in time if the blocks start early.
  double late_prefetch_bytes;        // The same if they wait for SMs.
  double excess_prefetch_fraction;   // Further bytes delay the start by this share of their memory time.
  double prefetch_latency_fraction;  // Prefetching all input saves this share of the load latency.

  // The loop over K.
  double memory_bytes_per_cycle;  // For the whole GPU.
  double l2_bytes_per_cycle;      // For the whole GPU.
  double load_latency_cycles;     // Of one load into shared memory.
  double stage_wait_cycles;       // For each K step, divided by the warpgroups that share a tile.
  double narrow_wgmma_cycles;     // The fixed part of a wgmma that is bound by shared memory.
  double promotion_fraction;      // Added to the products' time with one warpgroup and one set of sums.

  // Storing a tile.
  double store_latency_cycles;
  double staged_store_bytes_per_cycle;  // For one SM, through store buffers.
  double direct_store_bytes_per_cycle;  // For one SM, from registers.
  double swapped_store_factor;          // Divides those rates with swap_ab.
  double unaligned_store_factor;        // Divides them if output rows are not a multiple of 16 bytes.
  double lone_store_fraction;           // Added to the time if one warpgroup stores the whole tile.
  double ping_pong_store_fraction;      // With ping-pong, this share of a store still delays the products.

  // Adding up the parts of a split K.
  double cluster_reduce_cycles;          // In a cluster's shared memory.
  double cluster_reduce_element_cycles;  // Added to that for each element of the tile.
  double reduce_kernel_cycles;           // In a second kernel.
  double reduce_part_cycles;             // Added to that for each part, as is the time to move its sums.
  double reduce_bytes_per_cycle;         // The rate for those sums, for the whole GPU.
};

// Fitted to an H100's times. `fit_estimate` prints a replacement for this definition. A new value changes
// config spaces and the rankers' inputs; docs/hopper-kernels.md lists what to regenerate.
inline constexpr GemmCosts kShippedGemmCosts{
    .launch_cycles = 3340,
    .cluster_launch_cycles = 280,
    .late_start_cycles = 360,
    .late_prefetch_slab_cycles = 76,
    .repack_cycles = 11900,
    .repack_bytes_per_cycle = 750,
    .early_prefetch_bytes = 2.7e6,
    .late_prefetch_bytes = 2e6,
    .excess_prefetch_fraction = 0.09,
    .prefetch_latency_fraction = 0.27,
    .memory_bytes_per_cycle = 1820,
    .l2_bytes_per_cycle = 9700,
    .load_latency_cycles = 1310,
    .stage_wait_cycles = 25,
    .narrow_wgmma_cycles = 19,
    .promotion_fraction = 0.26,
    .store_latency_cycles = 250,
    .staged_store_bytes_per_cycle = 51,
    .direct_store_bytes_per_cycle = 30,
    .swapped_store_factor = 1.44,
    .unaligned_store_factor = 2.75,
    .lone_store_fraction = 0.2,
    .ping_pong_store_fraction = 0.75,
    .cluster_reduce_cycles = 975,
    .cluster_reduce_element_cycles = 0.145,
    .reduce_kernel_cycles = 3140,
    .reduce_part_cycles = 120,
    .reduce_bytes_per_cycle = 1470,
};

// A rough time in clock cycles, for a config that applies. Its job is to order one problem's configs so that
// the fast ones come early.
double estimate_cycles(const Target& target, const GemmProblem& problem, const HopperGemmConfig& config,
                       const GemmCosts& costs = kShippedGemmCosts);

TimeClues gemm_clues(const Target& target, const GemmProblem& problem, const HopperGemmConfig& config);

}  // namespace tiletune::hopper_space
