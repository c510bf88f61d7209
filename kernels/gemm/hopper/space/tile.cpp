#include <algorithm>
#include <utility>

#include "kernels/gemm/hopper/params.h"
#include "kernels/gemm/hopper/space/tile.hpp"

namespace tiletune {
namespace {

constexpr int kRegistersBesideSums = 32;
constexpr int kProducerRegisters = 40;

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

HopperGemmTile::HopperGemmTile(const GemmProblem& problem, const HopperGemmConfig& config) {
  const bool swapped = config.swap_ab != 0;
  const bool cluster_split = config.schedule == kClusterSplitSchedule;
  const int bytes = size_of(problem.a_type);
  rows = swapped ? config.block_n : config.block_m;
  columns = swapped ? config.block_m : config.block_n;
  rows_transposed = bytes == 2 && (swapped ? !problem.trans_b : problem.trans_a);
  columns_transposed = bytes == 2 && (swapped ? problem.trans_a : !problem.trans_b);
  loaded_columns = columns_transposed ? static_cast<int>(round_up(columns, 64)) : columns;
  cluster_rows = swapped ? config.cluster_n : config.cluster_m;
  cluster_columns = swapped ? config.cluster_m : config.cluster_n;
  cluster_blocks = cluster_split ? config.split_k : cluster_rows * cluster_columns;
  slabs = config.block_k * bytes / kHopperRowBytes;
  consumers = config.consumers;
  rows_per_consumer = config.schedule == kPingPongSchedule ? rows : rows / consumers;

  const int sums = rows_per_consumer / 64 * columns / 2;
  const auto registers_with = [&](int more) {
    return share_registers(consumers, sums + more + kRegistersBesideSums, instruction_columns,
                           kProducerRegisters);
  };
  instruction_columns = config.promoted_columns != 0 ? config.promoted_columns : columns;
  if (promotes(problem)) {
    const int rounds = slabs * rows_per_consumer / 64 * columns / instruction_columns;
    partials = rounds % 2 == 0 && registers_with(instruction_columns).fits ? 2 : 1;
  }
  registers = registers_with(partials * instruction_columns / 2);

  stage_bytes = slabs * (rows + loaded_columns) * kHopperRowBytes;
  staging_bytes = 4 * consumers * config.store_buffers * tt::hopper::kStagingBufferBytes;
  cluster_sum_bytes =
      cluster_split ? config.block_m * (config.block_n + tt::hopper::kClusterSumPadding) * 4 : 0;

  row_units = ceil_div(swapped ? problem.n : problem.m, int64_t{rows} * cluster_rows);
  column_units = ceil_div(swapped ? problem.m : problem.n, int64_t{columns} * cluster_columns);
  // Capped so that it cannot overflow. `why_not` refuses counts far below the cap.
  items = static_cast<int64_t>(
      std::min(1e15, static_cast<double>(row_units * column_units) * static_cast<double>(problem.g) *
                         (cluster_split ? 1 : config.split_k)));
  k_steps = ceil_div(problem.k, config.block_k);
}

int HopperGemmTile::shared_bytes(int stages) const {
  return tt::hopper::kBarrierBytes + staging_bytes + std::max(stages * stage_bytes, cluster_sum_bytes);
}

}  // namespace tiletune
