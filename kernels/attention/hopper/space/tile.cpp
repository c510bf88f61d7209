#include "kernels/attention/hopper/space/tile.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/attention/hopper/params.h"

namespace tiletune {
namespace {

constexpr int kProducerRegisters = 24;
constexpr int kSchedulerRegisters = 40;

int panel_bytes(int64_t rows, int64_t row_bytes) { return static_cast<int>(rows * round_up(row_bytes, 128)); }

HopperRegisters registers_for(const AttentionProblem& problem, const HopperAttentionConfig& config,
                              int output_columns) {
  constexpr int kBesideTiles = 28;
  const int bytes = size_of(problem.type);
  const int weights = config.overlap != 0 ? config.block_k * bytes / 8 : 0;
  const int64_t queries = config.queries_in_registers != 0 ? 4 * ceil_div(problem.dim_qk * bytes, 32) : 0;
  const int needed =
      static_cast<int>(config.block_k / 2 + weights + output_columns / 2 + queries) + kBesideTiles;
  const int widest = std::max(config.block_k, output_columns);
  if (!is_scheduled_on_device(problem))
    return share_registers(config.consumers, needed, widest, kProducerRegisters);
  // The producer's warp, the scheduler's, and any wideners.
  return share_registers(config.consumers, needed, widest, kSchedulerRegisters, problem.kv_type ? 6 : 2);
}

}  // namespace

HopperAttentionTile::HopperAttentionTile(const AttentionProblem& problem, const HopperAttentionConfig& config)
    : heads(config.pack_heads != 0 ? static_cast<int>(problem.heads_q / problem.heads_kv) : 1),
      queries(static_cast<int>(std::min<int64_t>(config.block_q / heads, problem.seq_q))),
      output_columns(static_cast<int>(problem.dim_v)),
      registers(registers_for(problem, config, output_columns)),
      box_keys(static_cast<int>(std::gcd(config.block_k, problem.page_size))),
      fixed_bytes(tt::hopper::kAttentionBarrierBytes),
      head_slots(problem.heads_q / heads),
      query_units(ceil_div(problem.seq_q, int64_t{queries} * config.cluster)) {
  const int bytes = size_of(problem.type);
  if (is_fp8(problem.type) && problem.seq_k > tt::hopper::kLongestFp8Run) {
    promoted_bytes = config.block_q * (static_cast<int>(problem.dim_v) + 8) * 4;
  }
  query_bytes = panel_bytes(config.block_q, problem.dim_qk * bytes);
  stage_bytes = panel_bytes(config.block_k, problem.dim_qk * bytes) +
                (bytes == 1 ? panel_bytes(problem.dim_v, config.block_k)
                            : panel_bytes(config.block_k, problem.dim_v * bytes));
  if (is_scheduled_on_device(problem)) fixed_bytes += tt::hopper::kItemQueueBytes;
  if (problem.with_bias || problem.with_mask)
    stage_bytes += panel_bytes(config.block_q, int64_t{config.block_k} * (problem.with_bias ? 2 : 1));
  if (problem.kv_type) {
    fixed_bytes += tt::hopper::kWidenedStages * stage_bytes;
    stage_bytes = 2 * panel_bytes(config.block_k, std::max(problem.dim_qk, problem.dim_v));
  }
  if (config.queries_in_registers == 0 && shared_bytes(2) + query_bytes <= kHopperBlockSharedBytes)
    query_stages = 2;
  if (is_fp8(problem.type) && !problem.return_lse) add_ones(problem, config);
  // Capped so that it cannot overflow. `why_not` refuses counts far below the cap.
  units = static_cast<int64_t>(
      std::min(1e15, static_cast<double>(problem.g * head_slots) * static_cast<double>(query_units)));
}

// Appends rows of ones to V if registers and shared memory allow. The second product then also yields the sum
// of each query's softmax weights, more cheaply than the softmax can. It sums the weights after their
// rounding to fp8, which is right for normalizing the output but too coarse for a log-sum-exp.
void HopperAttentionTile::add_ones(const AttentionProblem& problem, const HopperAttentionConfig& config) {
  const int columns = output_columns + tt::hopper::kRowsOfOnes;
  const int ones_bytes = panel_bytes(tt::hopper::kRowsOfOnes, config.block_k);
  constexpr int kSpareColumns = 8;  // Without a few spare registers, ptxas spills.
  const HopperRegisters needed = registers_for(problem, config, columns + kSpareColumns);
  const int blocks = blocks_per_sm(config.stages);
  if (columns + kSpareColumns > kHopperWidestHead || !needed.fits || needed.blocks_per_sm < blocks ||
      shared_bytes(config.stages) + config.stages * ones_bytes > hopper_shared_bytes_each(blocks)) {
    return;
  }
  output_columns = columns;
  registers = needed;
  stage_bytes += ones_bytes;
}

int HopperAttentionTile::shared_bytes(int stages) const {
  return fixed_bytes + query_stages * query_bytes + stages * stage_bytes + promoted_bytes;
}

int HopperAttentionTile::blocks_per_sm(int stages) const {
  return registers.resident_blocks(shared_bytes(stages));
}

}  // namespace tiletune
