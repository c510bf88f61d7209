#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/gemm/hopper/params.h"
#include "kernels/gemm/hopper/space/tile.hpp"

namespace tiletune {
namespace {

constexpr int kRegistersBesideSums = 32;
constexpr int kProducerRegisters = 40;
// An activation needs spare registers to work on several elements at once.
constexpr int kFewestProducerRegisters = 24;
constexpr int kRegistersForScales = 8;
constexpr int kRegistersForTerms = 16;  // Of an epilogue, where they can be had.

// Groups are taken to have from 0.4 to 1.6 times their mean length.
int64_t expected_group_units(const GemmProblem& problem, int64_t unit_height) {
  constexpr int kLengths = 7;
  int64_t units = 0;
  for (int tenths = 4; tenths <= 16; tenths += 2)
    units += ceil_div(problem.m * tenths, 10 * problem.groups * unit_height);
  return std::min(ceil_div(units * problem.groups, kLengths), problem.m);
}

}  // namespace

bool needs_repack(const GemmProblem& problem) {
  const int bytes = size_of(problem.a_type);
  const auto repacks = [&](int64_t extent, bool k_contiguous) {
    if (bytes == 1 && !k_contiguous) return true;
    const auto [line, lines] = k_contiguous ? std::pair(problem.k, extent) : std::pair(extent, problem.k);
    return line * bytes % 16 != 0 && (lines > 1 || problem.b_matrices() > 1);
  };
  return repacks(problem.m, !problem.trans_a) || repacks(problem.n, problem.trans_b);
}

HopperGemmTile::HopperGemmTile(const GemmProblem& problem, const HopperGemmConfig& config) {
  const bool swapped = config.swap_ab != 0;
  const bool cluster_split = config.schedule == kClusterSplitSchedule;
  const int bytes = size_of(problem.a_type);
  rows = swapped ? config.block_n : config.block_m;
  columns = swapped ? config.block_m : config.block_n;
  is_gated = problem.epilogue.gated && !needs_reduce_kernel(config);
  out_rows = is_gated && swapped ? rows / 2 : rows;
  out_columns = is_gated && !swapped ? columns / 2 : columns;
  rows_transposed = bytes == 2 && (swapped ? !problem.trans_b : problem.trans_a);
  columns_transposed = bytes == 2 && (swapped ? problem.trans_a : !problem.trans_b);
  loaded_columns = columns_transposed ? static_cast<int>(round_up(columns, 64)) : columns;
  cluster_rows = swapped ? config.cluster_n : config.cluster_m;
  cluster_columns = swapped ? config.cluster_m : config.cluster_n;
  cluster_blocks = cluster_split ? config.split_k : cluster_rows * cluster_columns;
  slabs = config.block_k * bytes / kHopperRowBytes;
  consumers = config.consumers;
  rows_per_consumer = config.schedule == kPingPongSchedule ? rows : rows / consumers;

  const bool has_block_scales = problem.scales == Scales::block;
  const int sums = rows_per_consumer / 64 * columns / 2 + (has_block_scales ? kRegistersForScales : 0);
  const bool activates = problem.epilogue.activation > Activation::relu;
  const auto registers_with = [&](int more) {
    return share_registers(consumers, sums + more + kRegistersBesideSums, instruction_columns,
                           activates && !problem.is_grouped() && !has_block_scales ? kFewestProducerRegisters
                                                                                   : kProducerRegisters);
  };
  instruction_columns = config.promoted_columns != 0 ? config.promoted_columns : columns;
  if (promotes(problem)) {
    const int rounds = slabs * rows_per_consumer / 64 * columns / instruction_columns;
    partials = rounds % 2 == 0 && registers_with(instruction_columns).fits ? 2 : 1;
  }
  const bool has_terms = problem.epilogue != Epilogue{} || problem.scales == Scales::row;
  registers = registers_with(partials * instruction_columns / 2 + (has_terms ? kRegistersForTerms : 0));
  if (!registers.fits) registers = registers_with(partials * instruction_columns / 2);
  if (has_block_scales) {
    if (registers.consumer == 0) registers.threads += 32;  // The warp that loads them.
    scale_buffers = config.block_m <= 64 ? 4 : 2;
    scale_granule = swapped ? 64 : std::gcd(out_columns, kScaleBlock);
    const int slab_scales =
        config.block_m + (swapped ? tt::hopper::kScaleLinePadding : 0) + config.block_n / scale_granule;
    scale_buffer_bytes = static_cast<int>(round_up(tt::hopper::kScaleBufferSlabs * slab_scales * 4, 128));
  }

  stage_bytes = slabs * (rows + loaded_columns) * kHopperRowBytes;
  staging_bytes = 4 * consumers * config.store_buffers * tt::hopper::kStagingBufferBytes;
  cluster_sum_bytes =
      cluster_split ? config.block_m * (config.block_n + tt::hopper::kClusterSumPadding) * 4 : 0;

  group_table_bytes =
      problem.is_grouped() ? static_cast<int>(problem.groups + 1) * tt::hopper::kGroupEntryBytes : 0;

  unit_height = int64_t{config.block_m} * config.cluster_m;
  m_units =
      problem.is_grouped() ? expected_group_units(problem, unit_height) : ceil_div(problem.m, unit_height);
  n_units = ceil_div(problem.n, int64_t{config.block_n} * config.cluster_n);
  row_units = swapped ? n_units : m_units;
  column_units = swapped ? m_units : n_units;
  // Capped so that it cannot overflow. `why_not` refuses counts far below the cap.
  const auto items_with = [&](int64_t units) {
    return static_cast<int64_t>(
        std::min(1e15, static_cast<double>(units * n_units) * static_cast<double>(problem.g) *
                           (cluster_split ? 1 : config.split_k)));
  };
  items = items_with(m_units);
  most_items = problem.is_grouped() ? items_with(problem.m / unit_height + problem.groups) : items;
  k_steps = ceil_div(problem.k, config.block_k);
}

int HopperGemmTile::other_shared_bytes() const {
  return tt::hopper::kBarrierBytes + staging_bytes + scale_buffers * scale_buffer_bytes + group_table_bytes;
}

int HopperGemmTile::shared_bytes(int stages) const {
  return other_shared_bytes() + std::max(stages * stage_bytes, cluster_sum_bytes);
}

}  // namespace tiletune
