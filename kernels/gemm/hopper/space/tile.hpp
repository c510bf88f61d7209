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

constexpr int kHopperRowBytes = 128;  // One row of a tile in shared memory. A slab has this much of K.

// Whether wgmma's sums have to be added to f32 ones as it goes.
inline bool promotes(const GemmProblem& problem) { return is_fp8(problem.a_type) && !problem.fast_accum; }

// Whether a dense operand must be copied before TMA can read it.
bool needs_repack(const GemmProblem& problem);
// Whether that copy's launch costs more than the portable family's narrow loads.
bool is_too_small_to_repack(const GemmProblem& problem);

// What follows from a Hopper gemm config whose fields are in range. Rows and columns are wgmma's, so with
// swap_ab the rows run along N.
struct HopperGemmTile {
  HopperGemmTile(const GemmProblem& problem, const HopperGemmConfig& config);

  int shared_bytes(int stages) const;

  int rows;
  int columns;
  bool rows_transposed;  // K is not the contiguous dimension in shared memory.
  bool columns_transposed;
  int loaded_columns;  // A transposed operand is loaded in panels of 64.
  int cluster_rows;
  int cluster_columns;
  int cluster_blocks;
  int slabs;  // In one stage.
  int consumers;
  int rows_per_consumer;

  int instruction_columns;
  int partials =
      0;  // Sets of fp8 sums that are yet to be promoted: 2 where they fit, and the rounds pair up.
  HopperRegisters registers;

  int stage_bytes;
  int staging_bytes;
  int cluster_sum_bytes;

  int64_t row_units;
  int64_t column_units;
  int64_t items;
  int64_t k_steps;
};

// A rough time in clock cycles. It orders the space, so it has only to keep good configs near the front.
double estimate_cycles(const Target& target, const GemmProblem& problem, const HopperGemmConfig& config);

}  // namespace tiletune
