#pragma once

#include <cstdint>

#include "kernels/gemm/hopper/family.hpp"
#include "kernels/space/hopper_registers.hpp"

namespace tiletune {

enum HopperGemmSchedule : int {
  kTilePerBlockSchedule = 0,
  kPersistentSchedule = 1,
  kPingPongSchedule = 2,
  kClusterSplitSchedule = 3,
  kTurnsSchedule = 4,
};

// The length of a row in shared memory. A slab is the slice of both operands that has this many bytes of K.
constexpr int kHopperRowBytes = 128;

// Whether the kernel promotes: fp8 wgmma sums in about 14 bits, so its partial sums are added to f32 ones
// after each slab.
inline bool promotes(const GemmProblem& problem) { return is_fp8(problem.a_type) && !problem.fast_accum; }

inline bool needs_reduce_kernel(const HopperGemmConfig& config) {
  return config.split_k > 1 && config.schedule != kClusterSplitSchedule;
}

// Whether a dense operand must be copied before TMA can read it.
bool needs_repack(const GemmProblem& problem);
// Whether the problem needs that copy, and is so small that the portable family is faster without one.
bool is_too_small_to_repack(const GemmProblem& problem);

// The sizes and counts that are derived from a Hopper gemm config, whose fields must be in range. Rows and
// columns are wgmma's, so with swap_ab the rows run along N.
struct HopperGemmTile {
  HopperGemmTile(const GemmProblem& problem, const HopperGemmConfig& config);

  int shared_bytes(int stages) const;
  // What a block needs apart from its stages.
  int other_shared_bytes() const;

  int rows;
  int columns;
  // Whether half of B's tile is gates and half their values. A reduce kernel does the gating itself.
  bool is_gated;
  int out_rows;
  int out_columns;
  bool rows_transposed;  // K is not the contiguous dimension in shared memory.
  bool columns_transposed;
  int loaded_columns;  // A transposed operand is loaded in panels of 64.
  int cluster_rows;
  int cluster_columns;
  int cluster_blocks;
  int slabs;  // In one stage.
  int consumers;
  int rows_per_consumer;

  int instruction_columns;  // The width of one wgmma.
  // Sets of registers for fp8 partial sums; 0 without promotion. With 2, one set is promoted while wgmma
  // fills the other, which needs room for both and an even number of promotions in a step.
  int partials = 0;
  HopperRegisters registers;

  int stage_bytes;
  int staging_bytes;      // All warps' store buffers.
  int cluster_sum_bytes;  // For adding the parts of K in a cluster. It reuses the stages' memory.
  int group_table_bytes;

  // For block scales (see block_scales.cuh). One of B's scales holds for `scale_granule` of a tile's columns.
  int scale_buffers = 0;
  int scale_buffer_bytes = 0;
  int scale_granule = kScaleBlock;

  // A unit is the tiles of one cluster. An item is one cluster's job: a unit of one batch, and one part of K
  // unless the cluster itself splits K.
  // With groups these counts are what is to be expected, and `most_items` is what no ends can exceed.
  int64_t unit_height;  // In rows of A.
  int64_t m_units;
  int64_t n_units;
  int64_t row_units;
  int64_t column_units;
  int64_t items;
  int64_t most_items;
  int64_t k_steps;
};

}  // namespace tiletune
