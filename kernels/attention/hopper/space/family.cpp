#include "kernels/attention/hopper/space/tile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/attention/hopper/family.hpp"
#include "kernels/attention/hopper/params.h"
#include "kernels/space/most_promising.hpp"

namespace tiletune {
namespace {

constexpr auto kFields = std::to_array<Field<HopperAttentionConfig>>({
    {&HopperAttentionConfig::block_q, {"block_q", "queries of a block", FieldRole::tile_rows}},
    {&HopperAttentionConfig::block_k, {"block_k", "keys in one step", FieldRole::tile_depth}},
    {&HopperAttentionConfig::consumers,
     {"consumers", "warpgroups that multiply, each with 64 queries", FieldRole::workers, "waves"}},
    {&HopperAttentionConfig::queries_in_registers,
     {"queries_in_registers", "1 keeps the queries in registers, and 0 in shared memory", FieldRole::other,
      "qk_instruction"}},
    {&HopperAttentionConfig::stages, {"stages", "key steps that are in flight at once", FieldRole::stages}},
    {&HopperAttentionConfig::split_kv,
     {"split_kv", "parts of the keys, merged by log-sum-exp; 1 is off", FieldRole::split}},
    {&HopperAttentionConfig::pack_heads,
     {"pack_heads", "1 puts query heads that share keys into one tile", FieldRole::packs_batches}},
    {&HopperAttentionConfig::cluster,
     {"cluster", "blocks that share keys and values by multicast", FieldRole::cluster_rows}},
    {&HopperAttentionConfig::ping_pong,
     {"ping_pong", "1 makes the warpgroups take turns", FieldRole::other, "schedule"}},
    {&HopperAttentionConfig::overlap,
     {"overlap", "1 runs the softmax under the previous step's second product"}},
});

// The second product always reads its weights from registers.
constexpr std::array kV1Constants{V1Constant{"pv_instruction", 1}};

using Reason = std::optional<std::string>;

constexpr int kMostParts = 256;
constexpr int kWidestHead = 256;
constexpr int kProducerRegisters = 24;

int panel_bytes(int64_t rows, int64_t row_bytes) { return static_cast<int>(rows * round_up(row_bytes, 128)); }

HopperRegisters registers_for(const AttentionProblem& problem, const HopperAttentionConfig& config,
                              int output_columns) {
  constexpr int kBesideTiles = 28;
  const int bytes = size_of(problem.type);
  const int weights = config.overlap != 0 ? config.block_k * bytes / 8 : 0;
  const int64_t queries = config.queries_in_registers != 0 ? 4 * ceil_div(problem.dim_qk * bytes, 32) : 0;
  const int needed =
      static_cast<int>(config.block_k / 2 + weights + output_columns / 2 + queries) + kBesideTiles;
  return share_registers(config.consumers, needed, std::max(config.block_k, output_columns),
                         kProducerRegisters);
}

Reason why_not_problem(const AttentionProblem& problem) {
  if (size_of(problem.type) != 2 && problem.type != DataType::e4m3)
    return "the Hopper family takes f16, bf16 and e4m3";
  if (problem.trans_q || !problem.trans_k || problem.trans_v || problem.trans_out) {
    return "the Hopper family needs the head dimension contiguous";
  }
  if (problem.with_scale || problem.with_bias) return "the Hopper family takes no elementwise scale or bias";
  const int step = 16 / size_of(problem.type);
  if (problem.dim_qk % step != 0 || problem.dim_v % step != 0 ||
      std::max(problem.dim_qk, problem.dim_v) > kWidestHead) {
    return fmt::format("the Hopper family takes head dimensions that are multiples of {}, up to {}", step,
                       kWidestHead);
  }
  return std::nullopt;
}

Reason why_out_of_range(const AttentionProblem& problem, const HopperAttentionConfig& config) {
  const auto is_flag = [](int value) { return value == 0 || value == 1; };
  if (config.consumers < 1 || config.consumers > 4 || config.block_q != 64 * config.consumers)
    return "consumers must be 1 to 4, and block_q 64 times that";
  const int step = 32 / size_of(problem.type);
  if (config.block_k < step || config.block_k > 256 || config.block_k % step != 0) {
    return fmt::format("block_k must be a multiple of {}, up to 256", step);
  }
  if (!is_flag(config.queries_in_registers)) return "queries_in_registers must be 0 or 1";
  if (config.stages < 2 || config.stages > tt::hopper::kMostKeyStages) return "stages must be 2 to 8";
  if (config.split_kv < 1 || config.split_kv > kMostParts) return "split_kv must be 1 to 256";
  if (config.cluster != 1 && config.cluster != 2) return "cluster must be 1 or 2";
  if (!is_flag(config.pack_heads) || !is_flag(config.ping_pong) || !is_flag(config.overlap))
    return "pack_heads, ping_pong and overlap must be 0 or 1";
  if (config.ping_pong == 1 && config.consumers == 1) return "one warpgroup has no other to take turns with";
  return std::nullopt;
}

Reason why_not(const Target& target, const AttentionProblem& problem, const HopperAttentionConfig& config) {
  if (auto reason = why_not_problem(problem)) return reason;
  if (auto reason = why_out_of_range(problem, config)) return reason;
  if (config.pack_heads != 0 && problem.heads_q / problem.heads_kv > config.block_q)
    return "a group of heads does not fit in block_q";
  const HopperAttentionTile tile(problem, config);
  if (!tile.registers.fits) return "the tiles do not fit in registers";
  if (tile.shared_bytes(config.stages) > target.shared_bytes) {
    return fmt::format("it needs {} bytes of shared memory, and a block has {}",
                       tile.shared_bytes(config.stages), target.shared_bytes);
  }
  if (tile.units * config.split_kv > std::numeric_limits<int32_t>::max())
    return "the problem has too many tiles for one grid";
  return std::nullopt;
}

int blocks_per_sm(const HopperAttentionConfig& config, const HopperAttentionTile& tile) {
  return tile.registers.resident_blocks(tile.shared_bytes(config.stages));
}

int64_t last_round_units(const Target& target, const HopperAttentionConfig& config,
                         const HopperAttentionTile& tile) {
  return tile.units % std::max(1, target.cus * blocks_per_sm(config, tile) / config.cluster);
}

// A rough time in clock cycles. It orders the space, so it has only to keep good configs near the front.
double estimate_cycles(const Target& target, const AttentionProblem& problem,
                       const HopperAttentionConfig& config) {
  const HopperAttentionTile tile(problem, config);
  const double together = config.consumers * blocks_per_sm(config, tile);
  const auto row_bytes = static_cast<double>((problem.dim_qk + problem.dim_v) * size_of(problem.type));
  const double products = config.block_k * row_bytes / 64;
  const double softmax = config.block_k * 5.0 + 60;
  // The fewer warpgroups share an SM, the less of one's waiting is filled by another's work.
  const double exposed = (config.overlap != 0 ? 0.8 : 1.3) * softmax / std::pow(together, 1.3);
  const bool streams = tile.query_units * tile.head_slots == problem.heads_kv;
  const double loads = config.block_k * row_bytes / (streams ? 14 : 36 * config.cluster);
  const double step =
      std::max(config.consumers * (std::max(products, softmax) + exposed), loads) + 0.02 * loads;

  auto keys = static_cast<double>(problem.seq_k);
  if (problem.causal && problem.causal_align == CausalAlign::top)
    keys = std::min(keys, static_cast<double>(problem.seq_q));
  if (problem.causal)
    keys -= (std::min(keys, static_cast<double>(problem.seq_q)) - tile.queries * config.cluster) / 2;
  if (problem.sliding_window > 0)
    keys = std::min(keys, static_cast<double>(problem.sliding_window + tile.queries));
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

// The choices that are compiled in, apart from whether keys are split.
std::vector<HopperAttentionConfig> compiled_choices(const AttentionProblem& problem) {
  const bool packs = problem.heads_q > problem.heads_kv && problem.heads_q <= 64 * problem.heads_kv;
  std::vector<HopperAttentionConfig> choices;
  const int64_t rows = problem.seq_q * (packs ? problem.heads_q / problem.heads_kv : 1);
  for (const int consumers : {2, 3, 4, 1}) {
    if (64 * (consumers - 1) >= rows) continue;
    for (const int block_k : {128, 64, 80, 96, 192, 256, 48, 32}) {
      // Short steps suit only a few rows, where they leave room for the next kernel's block.
      if (block_k < 64 && rows > 64) continue;
      for (const int ping_pong : {1, 0}) {
        HopperAttentionConfig config{.block_q = 64 * consumers,
                                     .block_k = block_k,
                                     .consumers = consumers,
                                     .queries_in_registers = 0,
                                     .stages = 2,
                                     .split_kv = 1,
                                     .pack_heads = packs ? 1 : 0,
                                     .cluster = 1,
                                     .ping_pong = ping_pong,
                                     .overlap = 1};
        // Overlap always pays where its registers can be had.
        if (!HopperAttentionTile(problem, config).registers.fits) config.overlap = 0;
        choices.push_back(config);
        config.queries_in_registers = 1;
        if (consumers == 2 && ping_pong == 1) choices.push_back(config);
      }
    }
  }
  return choices;
}

// The parts that end a short last round soonest, or 1 where no split is worth timing.
int best_split(const Target& target, const AttentionProblem& problem, HopperAttentionConfig config) {
  const HopperAttentionTile tile(problem, config);
  const int64_t units = last_round_units(target, config, tile);
  // Under a causal mask the last round's items are short already.
  if (units == 0 || (problem.causal && units < tile.units)) return 1;
  const int64_t most_parts = std::clamp<int64_t>(problem.seq_k / config.block_k, 1, kMostParts);
  const bool is_only_round = units * config.cluster < target.cus && units == tile.units;
  int best = 1;
  double least = is_only_round ? HUGE_VAL : estimate_cycles(target, problem, config);
  for (const int rounds : {1, 2, 3}) {
    config.split_kv = static_cast<int>(std::min(rounds * target.cus / (units * config.cluster), most_parts));
    if (config.split_kv < 2) continue;
    const double cycles = estimate_cycles(target, problem, config);
    if (cycles < least) std::tie(best, least) = std::pair(config.split_kv, cycles);
  }
  return best;
}

std::vector<HopperAttentionConfig> variants_of(const Target& target, const AttentionProblem& problem,
                                               HopperAttentionConfig config) {
  if (why_not(target, problem, config)) return {};
  const HopperAttentionTile tile(problem, config);
  const auto deepest_within = [&](int64_t bytes) {
    int stages = 2;
    while (stages < 4 && tile.shared_bytes(stages + 1) <= bytes) ++stages;
    return stages;
  };
  const int deepest = deepest_within(target.shared_bytes);
  std::vector<int> depths{deepest};
  if (const int halved = deepest_within(hopper_shared_bytes_each(2)); halved != deepest)
    depths.push_back(halved);

  std::vector<HopperAttentionConfig> variants;
  for (const int cluster : {1, 2}) {
    for (const int stages : depths) {
      config.split_kv = 1;
      config.cluster = cluster;
      config.stages = stages;
      // A shallow ring pays only by leaving room for a second block.
      if ((stages < deepest && blocks_per_sm(config, tile) == 1) || (cluster == 2 && tile.query_units == 1))
        continue;
      variants.push_back(config);
      config.split_kv = best_split(target, problem, config);
      if (config.split_kv > 1) variants.push_back(config);
    }
  }
  return variants;
}

std::vector<HopperAttentionConfig> candidates(const Target& target, const AttentionProblem& problem) {
  constexpr size_t kMostSources = 16;
  const auto slowest_kept = [](double least) { return 1.3 * least; };
  std::vector<std::vector<HopperAttentionConfig>> sources;
  for (const HopperAttentionConfig& choice : compiled_choices(problem))
    sources.push_back(variants_of(target, problem, choice));
  return most_promising(
      sources, [&](const HopperAttentionConfig& config) { return estimate_cycles(target, problem, config); },
      kMostSources, slowest_kept);
}

}  // namespace

HopperAttentionTile::HopperAttentionTile(const AttentionProblem& problem, const HopperAttentionConfig& config)
    : heads(config.pack_heads != 0 ? static_cast<int>(problem.heads_q / problem.heads_kv) : 1),
      queries(static_cast<int>(std::min<int64_t>(config.block_q / heads, problem.seq_q))),
      output_columns(static_cast<int>(problem.dim_v)),
      registers(registers_for(problem, config, output_columns)),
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
  if (config.queries_in_registers == 0 && shared_bytes(2) + query_bytes <= kHopperBlockSharedBytes)
    query_stages = 2;
  if (is_fp8(problem.type) && !problem.return_lse) add_ones(problem, config);
  // Saturated, so that a caller can refuse a count that no grid holds.
  units = static_cast<int64_t>(
      std::min(1e15, static_cast<double>(problem.g * head_slots) * static_cast<double>(query_units)));
}

// The second product can sum the weights for less than the softmax does, where there is room. Its sum is of
// rounded weights, which suits the output, but is too coarse for a log-sum-exp.
void HopperAttentionTile::add_ones(const AttentionProblem& problem, const HopperAttentionConfig& config) {
  const int columns = output_columns + tt::hopper::kRowsOfOnes;
  const int ones_bytes = panel_bytes(tt::hopper::kRowsOfOnes, config.block_k);
  constexpr int kSpareColumns = 8;  // ptxas spills where the ones take the last registers.
  const HopperRegisters needed = registers_for(problem, config, columns + kSpareColumns);
  const int blocks = blocks_per_sm(config, *this);
  if (columns + kSpareColumns > kWidestHead || !needed.fits || needed.blocks_per_sm < blocks ||
      shared_bytes(config.stages) + config.stages * ones_bytes > hopper_shared_bytes_each(blocks)) {
    return;
  }
  output_columns = columns;
  registers = needed;
  stage_bytes += ones_bytes;
}

int HopperAttentionTile::shared_bytes(int stages) const {
  return tt::hopper::kAttentionBarrierBytes + query_stages * query_bytes + stages * stage_bytes +
         promoted_bytes;
}

const FamilySpace<AttentionProblem, HopperAttentionConfig> HopperAttentionFamily::space{
    .number = 2,
    .name = "hopper",
    .fields = kFields,
    .is_in_v1 = true,
    .v1_constants = kV1Constants,
    .runs_on = [](const Target& target) { return target.features().has_wgmma; },
    .revision = [](const Target&) { return 2; },
    .why_not = why_not,
    .candidates = candidates,
    .estimate = estimate_cycles};

}  // namespace tiletune
