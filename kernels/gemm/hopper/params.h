#pragma once

#include "kernels/arch/grouped_walk.h"
#include "kernels/arch/tensor_map.h"
#include "kernels/gemm/forms/params.h"

// The arguments of the Hopper gemm's kernels. The main kernel multiplies a "rows" operand, which wgmma takes
// 64 at a time, by a "columns" operand. They are A and B, or with swap_ab, B and A.
namespace tt::hopper {

// Shared memory holds the barriers, the stages, each consumer warp's staging buffers, the buffers of block
// scales, and the table of groups, in that order.
constexpr int kBarrierBytes = 1024;
constexpr int kMostStages = 32;
constexpr int kStagingBufferBytes = 2048;
constexpr int kMostClusterBlocks = 8;
constexpr int kClusterSumPadding = 4;
constexpr int kScaleBufferSlabs = 8;  // As many scales of one row as lie in a sector of 32 bytes.
constexpr int kScaleLinePadding = 4;  // With swap_ab. It starts each slab's scales in another bank.
constexpr int kGroupEntryBytes = 8;

struct GemmOutput {
  void* d;
  const void* c;
  long long d_ld;
  long long d_batch_stride;
  long long c_ld;
  long long c_batch_stride;
  int m;
  int n;  // Of D. With gating, B has twice as many.
  FormParams form;
};

struct GemmParams {
  // A unit is the tiles of one cluster, and an item is a unit of one batch entry and one part of K.
  unsigned items;
  unsigned column_units;
  Divisor units;
  GroupedWalk walk;
  Divisor batches;
  Divisor k_parts;
  Divisor cluster_blocks;
  Divisor cluster_rows;
  unsigned cluster_columns;
  unsigned first_cluster_row;  // A bit for each of its blocks.
  // The rows of a box: this block's slice of the operand's tile.
  unsigned rows_slice;
  unsigned columns_slice;
  unsigned k_steps;
  unsigned stages;
  unsigned prefetched_steps;
  unsigned handover_steps;   // The next kernel may start when a block has this many left to load.
  unsigned staging_buffers;  // 1 or 2.
  int last_slab;
  // With groups, `units` counts those along N alone, and `walk` only gives the height and size of a band.
  Divisor unit_height;  // In rows of A.
  bool rows_batched;
  bool columns_batched;
  bool has_scale_map;
  GemmOutput output;
  TensorMap rows_map;
  TensorMap columns_map;
  TensorMap output_map;
  TensorMap output_tail_map;  // For the last columns of a tile that staging buffers do not divide.
  TensorMap c_map;
  TensorMap scale_map;  // Of A's block scales.
};

// Adds up [parts, batches, m, ld] partial sums.
struct ReduceParams {
  GemmOutput output;
  const void* partials;
  long long ld;
  int batches;
  int parts;
};

constexpr int kHelperThreads = 256;

}  // namespace tt::hopper
