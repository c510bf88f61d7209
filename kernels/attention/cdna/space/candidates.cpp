#include <algorithm>

#include "kernels/attention/cdna/space/space.hpp"
#include "kernels/attention/portable/space/resources.hpp"

// Rules about the problem's shape put the tilings in order. Each then comes with the splits of the keys that
// fill the device best.
namespace tiletune::cdna_attention {
namespace {

using Configs = std::vector<CdnaAttentionConfig>;

int64_t packed_rows(const AttentionProblem& problem) {
  return problem.seq_q * (problem.heads_q / problem.heads_kv);
}

// By the tile that sees the most.
int64_t most_keys(const AttentionProblem& problem, const CdnaAttentionConfig& config) {
  int64_t keys = problem.seq_k;
  if (problem.causal && problem.causal_align == CausalAlign::top) keys = std::min(keys, problem.seq_q);
  const bool is_banded =
      problem.sliding_window > 0 && (problem.causal || problem.causal_align == CausalAlign::bottom);
  if (is_banded && problem.sliding_window < keys) {
    const int64_t queries = problem.causal ? std::min<int64_t>(problem.seq_q, config.block_q) : problem.seq_q;
    keys = std::min(keys, problem.sliding_window + queries);
  }
  return keys;
}

// The busiest CU's work, in keys of one block. It orders the splits of a tiling, and is no time.
double load_of(const Target& target, const AttentionProblem& problem, const CdnaAttentionConfig& config) {
  constexpr double kKeysToStart = 128;
  constexpr double kKeysToMerge = 192;
  const Tile tile(target, problem, config);
  const int64_t trip = config.block_k * (tile.decodes ? config.waves * config.stages : 1);
  const int64_t keys = round_up(ceil_div(most_keys(problem, config), config.split_kv), trip);
  const int64_t rows = std::min<int64_t>(config.block_q, problem.seq_q * tile.packed);
  const double merging =
      config.split_kv == 1 ? 0 : kKeysToMerge + config.split_kv * std::max(rows / 4.0, 2.0);
  const int stragglers = config.split_kv == 1 && portable::has_stragglers(problem, config.block_q) ? 2 : 0;
  return (ceil_div(tile.blocks(), target.cus) + stragglers) * (keys + kKeysToStart) + merging;
}

// The best first. A split is worth trying only while the blocks are few. It also evens out packed sequences,
// so it pays on larger grids there.
Configs splits_of(const Target& target, const AttentionProblem& problem, CdnaAttentionConfig config) {
  const int most_rounds = portable::has_stragglers(problem, config.block_q) ? 16 : 4;
  constexpr size_t kKept = 3;
  const int64_t tiles = Tile(target, problem, config).blocks();
  std::vector<int64_t> counts{
      2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, target.cus / tiles, 2 * target.cus / tiles};
  std::ranges::sort(counts);
  Configs configs{config};
  for (const int64_t parts : counts) {
    if (parts <= config.split_kv) continue;
    config.split_kv = static_cast<int>(parts);
    if (tiles * parts > most_rounds * target.cus || most_keys(problem, config) < 2 * parts * config.block_k)
      break;
    if (!why_not(target, problem, config)) configs.push_back(config);
  }
  std::ranges::stable_sort(configs, {},
                           [&](const CdnaAttentionConfig& each) { return load_of(target, problem, each); });
  configs.resize(std::min(configs.size(), kKept));
  return configs;
}

// The longest step that is clear of spilling comes first, since each costs a barrier.
Configs prefill_tilings(const Target& target, const AttentionProblem& problem, int waves, int pack_heads) {
  Configs tilings;
  for (int block_k = kLongestStep; block_k >= 32 && tilings.size() < 2; block_k /= 2) {
    const CdnaAttentionConfig config{32 * waves, block_k, waves, 2, 1, pack_heads};
    if (!why_not(target, problem, config)) tilings.push_back(config);
  }
  std::ranges::stable_partition(tilings, [&](const CdnaAttentionConfig& config) {
    return Tile(target, problem, config).registers <= kSafeRegisters;
  });
  return tilings;
}

// Steps are short, so that few keys still reach every wave. The fewest stages that keep enough loads in
// flight come first: a block alone on its CU must have 32 KB even while each wave multiplies a stage.
Configs decoding_tilings(const Target& target, const AttentionProblem& problem, int block_q, int pack_heads) {
  constexpr int kBytesInFlight = 48 << 10;
  const bool has_long_rows = problem.dim_qk * size_of(problem.type) > 128;
  Configs tilings;
  for (const int waves : {4, 8}) {
    CdnaAttentionConfig config{block_q, has_long_rows ? 16 : 32, waves, 2, 1, pack_heads};
    if (why_not(target, problem, config)) config.block_k = 32;
    config.stages =
        1 + static_cast<int>(ceil_div(kBytesInFlight, waves * Tile(target, problem, config).step_bytes));
    for (int more = 0; more < 2 && !why_not(target, problem, config); ++more, ++config.stages)
      tilings.push_back(config);
  }
  return tilings;
}

// Blocks of 256 rows load the keys half as often as blocks of 128, which are for short or few tiles.
bool suits_eight_waves(const Target& target, const AttentionProblem& problem) {
  const int64_t rows = packed_rows(problem);
  const bool wastes_rows = 4 * round_up(rows, 256) > 5 * round_up(rows, 128);
  return !wastes_rows && problem.g * problem.heads_kv > (target.cus / 2) / ceil_div(rows, 256);
}

}  // namespace

std::vector<CdnaAttentionConfig> candidates(const Target& target, const AttentionProblem& problem) {
  if (why_not_problem(target, problem)) return {};
  const int64_t rows = packed_rows(problem);
  const int packs = problem.heads_q > problem.heads_kv ? 1 : 0;
  Configs tilings;
  const auto add = [&](const Configs& more) { tilings.insert(tilings.end(), more.begin(), more.end()); };
  if (rows > 16 && rows <= 2 * kMostDecodingRows) add(decoding_tilings(target, problem, 32, packs));
  if (rows <= kMostDecodingRows) {
    add(decoding_tilings(target, problem, 16, packs));
  } else {
    const int waves = suits_eight_waves(target, problem) ? 8 : 4;
    add(prefill_tilings(target, problem, waves, packs));
    if (rows > 128) add(prefill_tilings(target, problem, waves == 8 ? 4 : 8, packs));
    if (packs != 0 && problem.seq_q >= 256) add(prefill_tilings(target, problem, waves, 0));
  }
  Configs configs;
  for (const CdnaAttentionConfig& tiling : tilings) {
    const Configs splits = splits_of(target, problem, tiling);
    configs.insert(configs.end(), splits.begin(), splits.end());
  }
  return configs;
}

std::vector<CdnaAttentionConfig> settlings(const Target& target, const AttentionProblem& problem,
                                           const CdnaAttentionConfig& config) {
  return split_settlings(CdnaAttentionFamily::space, target, problem, config, splits_of);
}

}  // namespace tiletune::cdna_attention
