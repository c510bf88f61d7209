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
  const double step =
      std::max(config.consumers * (std::max(products, softmax) + exposed), loads) + 0.02 * loads;

  // How many keys an average tile of queries visits.
  auto keys = static_cast<double>(problem.seq_k);
  if (problem.causal && problem.causal_align == CausalAlign::top)
    keys = std::min(keys, static_cast<double>(problem.seq_q));
  if (problem.causal)
    keys -= (std::min(keys, static_cast<double>(problem.seq_q)) - tile.queries * config.cluster) / 2;
  if (problem.sliding_window > 0)
    keys = std::min(keys, static_cast<double>(problem.sliding_window + tile.queries));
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

}  // namespace tiletune::hopper_space
