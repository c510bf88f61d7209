#include <algorithm>
#include <cmath>

#include "kernels/attention/hopper/space/space.hpp"
#include "kernels/attention/hopper/space/tile.hpp"

// Times are in cycles.
namespace tiletune::hopper_space {

int64_t last_round_units(const Target& target, const HopperAttentionConfig& config,
                         const HopperAttentionTile& tile) {
  return tile.units % std::max(1, target.cus * tile.blocks_per_sm(config.stages) / config.cluster);
}

namespace {

struct Step {
  double products;
  double softmax;
  double loads;
  double whole;
};

Step step_of(const AttentionProblem& problem, const HopperAttentionConfig& config,
             const HopperAttentionTile& tile) {
  const double together = config.consumers * tile.blocks_per_sm(config.stages);
  const auto row_bytes = static_cast<double>((problem.dim_qk + problem.dim_v) * size_of(problem.type));
  const double products = config.block_k * row_bytes / 64;
  const double softmax = config.block_k * 5.0 + 60;
  // The part of the softmax that no product hides. It shrinks as more warpgroups share the SM.
  const double exposed = (config.overlap != 0 ? 0.8 : 1.3) * softmax / std::pow(together, 1.3);
  // If only one unit reads each key, the keys come from memory. Otherwise most come from L2.
  const bool streams = tile.query_units * tile.head_slots == problem.heads_kv;
  const int score_bytes = problem.with_bias ? 2 : int{problem.with_mask};
  const double loaded_bytes = row_bytes / (problem.kv_type ? 2 : 1) + score_bytes * tile.heads * tile.queries;
  const double loads = config.block_k * loaded_bytes / (streams ? 14 : 36 * config.cluster);
  return {config.consumers * products, config.consumers * softmax, loads,
          std::max(config.consumers * (std::max(products, softmax) + exposed), loads) + 0.02 * loads};
}

// By an average tile of queries.
double keys_visited(const AttentionProblem& problem, const HopperAttentionConfig& config,
                    const HopperAttentionTile& tile) {
  auto keys = static_cast<double>(problem.seq_k);
  if (problem.causal && problem.causal_align == CausalAlign::top)
    keys = std::min(keys, static_cast<double>(problem.seq_q));
  if (problem.causal)
    keys -= (std::min(keys, static_cast<double>(problem.seq_q)) - tile.queries * config.cluster) / 2;
  if (problem.sliding_window > 0)
    keys = std::min(keys, static_cast<double>(problem.sliding_window + tile.queries));
  return keys;
}

// The device evens out the load, so rounds need not be whole. A sequence's last tiles of queries and of keys
// are half empty on average.
double scheduled_cycles(const Target& target, const AttentionProblem& problem,
                        const HopperAttentionConfig& config, const HopperAttentionTile& tile, double keys,
                        double step) {
  const double tiles_of_keys = keys / config.block_k;
  const double tiles = problem.packed || problem.causal ? tiles_of_keys + 0.5 : std::ceil(tiles_of_keys);
  auto units = static_cast<double>(tile.units);
  if (problem.packed && problem.seq_q > kLongestDecodeStep) {
    const int queries = config.block_q / tile.heads;
    units = static_cast<double>(problem.g * tile.head_slots) *
            std::max(1.0, static_cast<double>(problem.seq_q) / queries + 0.5);
  }
  const double rounds = units / target.cus;
  if (config.split_kv == 1) return 5000 + std::max(rounds + 0.25, 1.0) * (tiles * step + 600);
  return 7500 + std::max(rounds * (tiles * step + 600), std::min(tiles, 4.0) * step);
}

}  // namespace

double estimate_cycles(const Target& target, const AttentionProblem& problem,
                       const HopperAttentionConfig& config) {
  const HopperAttentionTile tile(problem, config);
  const double step = step_of(problem, config, tile).whole;
  const double keys = keys_visited(problem, config, tile);
  if (is_scheduled_on_device(problem)) return scheduled_cycles(target, problem, config, tile, keys, step);
  const double tiles = problem.causal ? keys / config.block_k + 0.5 : std::ceil(keys / config.block_k);
  const auto time_of = [&](int64_t items, int parts) {
    if (items == 0) return 0.0;
    const double rounds = static_cast<double>(items * config.cluster) / target.cus;
    const double merge =
        parts > 1 ? 2500 + rounds * tile.heads * tile.queries * static_cast<double>(problem.dim_v) / 2 : 0;
    return (problem.causal ? std::max(rounds, 1.0) : std::ceil(rounds)) *
               (std::ceil(tiles / parts) * step + 600) +
           merge;
  };
  const int64_t split_units = config.split_kv > 1 ? last_round_units(target, config, tile) : 0;
  return 4000 + time_of(tile.units - split_units, 1) +
         time_of(split_units * config.split_kv, config.split_kv);
}

TimeClues attention_clues(const Target& target, const AttentionProblem& problem,
                          const HopperAttentionConfig& config) {
  const HopperAttentionTile tile(problem, config);
  const Step step = step_of(problem, config, tile);
  const double steps = keys_visited(problem, config, tile) / config.block_k;
  const double blocks = static_cast<double>(tile.units) * config.cluster;
  const double rounds = blocks / target.cus;
  const int resident = tile.blocks_per_sm(config.stages);
  const double all_steps = rounds * std::ceil(steps);
  const double longest_unit = static_cast<double>(ceil_div(problem.seq_k, config.block_k)) * step.whole;
  return {{estimate_cycles(target, problem, config), all_steps * step.products, all_steps * step.softmax,
           all_steps * step.loads, all_steps * step.whole, std::ceil(rounds) * std::ceil(steps) * step.whole,
           longest_unit / config.split_kv},
          clue_counts(blocks, config.cluster, rounds, rounds / std::ceil(rounds),
                      rounds / resident / std::ceil(rounds / resident), resident, resident * config.consumers,
                      steps, steps / config.split_kv, tile.query_units, tile.query_stages,
                      config.stages * tile.stage_bytes * resident,
                      static_cast<double>(last_round_units(target, config, tile)) * config.cluster *
                          config.split_kv / target.cus,
                      static_cast<double>(problem.seq_q * tile.heads) /
                          static_cast<double>(tile.query_units * config.cluster * config.block_q))};
}

}  // namespace tiletune::hopper_space
