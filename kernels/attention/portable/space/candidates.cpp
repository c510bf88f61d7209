#include <algorithm>
#include <cmath>

#include "kernels/attention/portable/space/resources.hpp"

// The portable attention's space: tilings crossed with the pairs of instructions, and ordered by a rough
// estimate of their time.
namespace tiletune::portable {
namespace {

struct Tiling {
  int block_q;
  int block_k;
  int waves;
};

constexpr Tiling kTilings[] = {
    {128, 64, 4}, {128, 128, 4}, {128, 32, 4}, {128, 16, 4}, {128, 64, 8}, {128, 128, 8},
    {128, 32, 8}, {256, 64, 8},  {256, 32, 8}, {64, 64, 4},  {64, 128, 4}, {64, 32, 4},
    {64, 16, 4},  {64, 32, 2},   {32, 64, 4},  {32, 128, 4}, {32, 32, 2},  {16, 64, 4},
    {16, 128, 4}, {16, 256, 4},  {16, 32, 2},  {16, 64, 2},
};

// For latent attention, whose waves can also share out the output's columns.
constexpr Tiling kLatentTilings[] = {{16, 16, 4}, {16, 32, 4}, {16, 32, 8}, {16, 64, 8}, {32, 16, 4},
                                     {32, 32, 4}, {32, 32, 8}, {64, 16, 8}, {64, 32, 8}, {64, 64, 8}};

double blocks_of(const AttentionProblem& problem, const PortableAttentionConfig& config) {
  const AttentionGrid grid = attention_grid(problem, config);
  return static_cast<double>(grid.units) * static_cast<double>(grid.tiles()) * config.split_kv;
}

double keys_seen(const AttentionProblem& problem, const PortableAttentionConfig& config) {
  int64_t keys = problem.seq_k;
  if (problem.causal && problem.causal_align == CausalAlign::top) keys = std::min(keys, problem.seq_q);
  if (problem.causal) keys -= std::min(keys, problem.seq_q) / 2;
  if (problem.sliding_window > 0 && problem.causal)
    keys = std::min(keys, problem.sliding_window + config.block_q);
  return static_cast<double>(keys);
}

// In the time of one multiply-add on one CU. A step costs its arithmetic, its loads and a latency, which
// more stages or more blocks on a CU hide in part.
double estimated_time(const Target& target, const AttentionProblem& problem,
                      const PortableAttentionConfig& config) {
  const AttentionResources needs = attention_resources(target, problem, config);
  const bool slow = needs.qk.size == 0 || problem.type == DataType::f32;
  const double element_cost = slow ? 12 : 64;
  const double latency = slow ? 6e4 : 6e5;
  const double depth = round_up(problem.dim_qk, needs.tile_depth);
  const double width = depth * needs.column_waves + needs.block_dv;
  const double loaded = needs.shares_tile ? depth : depth + needs.block_dv;
  const double arithmetic = config.block_q * (width * (1 + 12.0 / needs.wave_rows) + element_cost) *
                            std::max(4.0 / config.waves, 1.0);
  const double reloads = needs.queries == Queries::in_chunks
                             ? element_cost * config.block_q * depth + latency * depth / needs.tile_depth
                             : 0;
  const double rounds = std::ceil(blocks_of(problem, config) / target.cus);
  const double resident = rounds > 1 && 2 * needs.shared_bytes <= target.shared_bytes ? 2 : 1;
  const double rescaling = (slow ? 1 : 24) * config.block_q * needs.block_dv;
  const double step = config.block_k * (arithmetic + element_cost * loaded) + rescaling + reloads +
                      latency / resident / (has_async_copy(target) ? std::sqrt(config.stages) : 1);
  const double steps = std::ceil(std::ceil(keys_seen(problem, config) / config.block_k) / config.split_kv);
  const double rows =
      std::min<double>(config.block_q, problem.seq_q * attention_grid(problem, config).packed);
  const double merging = config.split_kv > 1
                             ? latency * (4 + 8 * std::ceil(rows * needs.block_dv / 4 / needs.threads) *
                                                  ceil_div(config.split_kv, 8))
                             : 0;
  const int stragglers = config.split_kv == 1 && has_stragglers(problem, config.block_q) ? 2 : 0;
  return (rounds + stragglers) * (steps * step + 2 * latency) + std::ceil(rounds / config.split_kv) * merging;
}

struct Ranked {
  double time;
  std::vector<PortableAttentionConfig> configs;  // They share one source.
};

// A config with the splits of the keys that could fill the device, best first.
Ranked with_splits(const Target& target, const AttentionProblem& problem, PortableAttentionConfig config) {
  std::vector<PortableAttentionConfig> configs{config};
  // Splitting also evens out packed sequences, so it pays on larger grids there.
  const int most_blocks = (has_stragglers(problem, config.block_q) ? 32 : 8) * target.cus;
  for (const int parts : {2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128}) {
    config.split_kv = parts;
    if (blocks_of(problem, config) > most_blocks || keys_seen(problem, config) < parts * config.block_k)
      break;
    configs.push_back(config);
  }
  const auto time = [&](const PortableAttentionConfig& each) {
    return estimated_time(target, problem, each);
  };
  std::ranges::stable_sort(configs, {}, time);
  configs.resize(std::min<size_t>(configs.size(), 4));
  return {time(configs.front()), configs};
}

// What the estimate leaves free, after room for what it does not count.
int spare_registers(const Target& target, const AttentionProblem& problem,
                    const PortableAttentionConfig& config) {
  const AttentionResources needs = attention_resources(target, problem, config);
  const int scores = needs.lane_scores;
  const bool round = problem.dim_qk % 8 == 0 && problem.dim_v % 8 == 0 &&
                     ((problem.trans_k && !problem.trans_v) || problem.seq_k % 8 == 0);
  const int copies = has_async_copy(target) && size_of(problem.key_type()) > 1 ? 16 : 48;
  const int score_inputs = problem.with_bias || problem.with_scale || problem.with_mask ? 2 * scores : 0;
  const int operands =
      needs.qk.unit == MatrixUnit::rdna3 || (needs.qk.size == 0 && target.vendor == Vendor::amd) ? 40 : 0;
  // ptxas reads far ahead for a wave with several instructions' rows, and where it widens the values.
  const int outputs = needs.lane_outputs;
  const bool widens = is_fp8(problem.type) || (problem.kv_type && problem.dim_qk > 128);
  const bool reads_ahead = (config.block_q > config.waves * needs.qk.rows() && outputs >= 128) || widens;
  const int read_ahead = needs.qk.unit == MatrixUnit::mma_sync && reads_ahead ? 40 : 0;
  // On CDNA, outputs that fill the accumulator registers are rescaled through the other half of the file.
  const int rescaling = is_cdna(target) && outputs >= 256 ? 128 : 0;
  return register_budget(target, config.waves, config.waves_per_eu) - read_ahead - rescaling -
         needs.registers - scores / 2 - copies - (round ? 0 : 48) - score_inputs - operands;
}

bool is_worth_compiling(const Target& target, const AttentionProblem& problem,
                        const PortableAttentionConfig& config) {
  if (why_not(target, problem, config)) return false;
  // The code grows with a lane's scores, and with it the time to compile.
  const int scores = attention_resources(target, problem, config).lane_scores;
  return scores <= (config.qk_instruction == 0 ? 32 : 64) && spare_registers(target, problem, config) >= 0;
}

// The whole width of the output, or else the widest equal slices of it that fit.
std::optional<PortableAttentionConfig> with_widest_output(const Target& target,
                                                          const AttentionProblem& problem,
                                                          PortableAttentionConfig config) {
  for (const int slices : {1, 2, 4, 8}) {
    config.block_dv = slices == 1 ? 0 : static_cast<int>(round_up(ceil_div(problem.dim_v, slices), 32));
    if (is_worth_compiling(target, problem, config)) return config;
  }
  return std::nullopt;
}

void add_tilings(std::vector<Ranked>& ranked, const Target& target, const AttentionProblem& problem, int qk,
                 int pv) {
  std::vector<Tiling> tilings(std::begin(kTilings), std::end(kTilings));
  if (problem.shared_kv) tilings.insert(tilings.end(), std::begin(kLatentTilings), std::end(kLatentTilings));
  for (const Tiling& tiling : tilings) {
    for (int stages = 1; stages <= (has_async_copy(target) ? 3 : 1); ++stages) {
      if (stages == 3 && tiling.block_q > 32) continue;
      const bool packs =
          problem.heads_q > problem.heads_kv && (problem.packed || problem.seq_q < 4 * tiling.block_q);
      const auto config = with_widest_output(target, problem,
                                             {.block_q = tiling.block_q,
                                              .block_k = tiling.block_k,
                                              .waves = tiling.waves,
                                              .qk_instruction = qk,
                                              .pv_instruction = pv,
                                              .stages = stages,
                                              .split_kv = 1,
                                              .pack_heads = packs ? 1 : 0});
      if (config) ranked.push_back(with_splits(target, problem, *config));
    }
  }
}

// Where the Hopper family applies, it is faster at all but decoding.
bool is_second_choice(const Target& target, const AttentionProblem& problem) {
  return target.features().has_wgmma && problem.seq_q > 16 &&
         (size_of(problem.type) == 2 || problem.type == DataType::e4m3) && problem.trans_k &&
         !problem.with_bias && !problem.with_scale && problem.dim_qk <= 256;
}

// Compiling takes time.
size_t tilings_to_keep(const Target& target, const AttentionProblem& problem) {
  return is_second_choice(target, problem) ? 2 : target.features().has_wgmma ? 5 : 6;
}

// mma.sync's products of 8-bit floats are made apart and then added. ptxas holds all of a step's at once,
// unless a wave has only one instruction's scores.
bool has_room_for_products(const Target& target, const AttentionProblem& problem,
                           const PortableAttentionConfig& config) {
  const AttentionResources needs = attention_resources(target, problem, config);
  if (needs.qk.unit != MatrixUnit::mma_sync || !is_fp8(needs.qk.left)) return true;
  const int scores = needs.lane_scores;
  return scores * target.wave_size == needs.qk.rows() * needs.qk.columns() ||
         needs.registers + scores * needs.tile_depth / needs.qk.depth <=
             register_budget(target, config.waves, config.waves_per_eu);
}

}  // namespace

TimeClues attention_clues(const Target& target, const AttentionProblem& problem,
                          const PortableAttentionConfig& config) {
  const AttentionResources needs = attention_resources(target, problem, config);
  const double blocks = blocks_of(problem, config);
  const double rounds = blocks / target.cus;
  const double resident = std::max(1, target.shared_bytes / std::max(1, needs.shared_bytes));
  const double steps = keys_seen(problem, config) / config.block_k;
  return {{estimated_time(target, problem, config)},
          clue_counts(blocks, 0, rounds, rounds / std::ceil(rounds),
                      rounds / resident / std::ceil(rounds / resident), resident, needs.registers, steps,
                      steps / config.split_kv)};
}

std::vector<PortableAttentionConfig> attention_candidates(const Target& target,
                                                          const AttentionProblem& problem) {
  // Every pair of instructions keeps its best tilings, as the estimate cannot tell the pairs apart.
  const size_t kept = tilings_to_keep(target, problem);
  const auto can_be_default = [&](const PortableAttentionConfig& config) {
    return is_second_choice(target, problem) || has_room_for_products(target, problem, config);
  };
  std::vector<Ranked> all;
  for (const int size : {16, 32, 0}) {
    if (size == 0 && !all.empty()) break;
    for (const CodedInstruction& qk : qk_instructions(target, problem.type, size)) {
      for (const CodedInstruction& pv : pv_instructions(target, pv_type(problem), size)) {
        std::vector<Ranked> ranked;
        add_tilings(ranked, target, problem, qk.code, pv.code);
        std::ranges::stable_sort(ranked, {}, &Ranked::time);
        all.insert(all.end(), ranked.begin(), ranked.begin() + std::min(ranked.size(), kept));
        const auto safe = std::ranges::find_if(
            ranked, [&](const Ranked& each) { return can_be_default(each.configs.front()); });
        if (safe != ranked.end() && static_cast<size_t>(safe - ranked.begin()) >= kept) all.push_back(*safe);
      }
    }
  }
  std::ranges::stable_sort(all, {}, &Ranked::time);
  std::vector<PortableAttentionConfig> configs;
  for (const Ranked& each : all) configs.insert(configs.end(), each.configs.begin(), each.configs.end());
  for (size_t i = 0, count = is_cdna(target) ? configs.size() : 0; i < count; ++i) {
    PortableAttentionConfig config = configs[i];
    config.waves_per_eu = 2;
    if (config.waves <= 4 && is_worth_compiling(target, problem, config)) configs.push_back(config);
  }
  if (configs.empty()) configs.push_back(PortableAttentionFamily::space.universal(target, problem.type));
  put_safe_default_first(configs, [&](const PortableAttentionConfig& config) {
    return spare_registers(target, problem, config);
  });
  put_first(configs, can_be_default);
  return configs;
}

std::vector<PortableAttentionConfig> attention_settlings(const Target& target,
                                                         const AttentionProblem& problem,
                                                         const PortableAttentionConfig& config) {
  return split_settlings(PortableAttentionFamily::space, target, problem, config,
                         [](const auto&... arguments) { return with_splits(arguments...).configs; });
}

}  // namespace tiletune::portable
