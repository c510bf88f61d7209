#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "kernels/gemm/cdna/space/space.hpp"
#include "kernels/space/most_promising.hpp"

// The space: every tile of the usual sides, in the loops and depths that suit it, ordered by the estimate.
namespace tiletune::cdna_gemm {
namespace {

constexpr std::array kSides{16, 32, 48, 64, 80, 96, 128, 160, 192, 224, 256};
constexpr size_t kMostSources = 40;
// What a CU must have in flight to keep memory busy.
constexpr int kBytesInFlight = 32 << 10;

// Sides that are no power of two are there to fill the last round of CUs, for which one of them is enough.
bool is_worth_trying(int block_m, int block_n, const GemmProblem& problem) {
  const auto is_round = [](int side) { return std::has_single_bit<unsigned>(side) || side == 192; };
  const auto overhangs = [](int side, int64_t extent) { return side > 32 && side >= 2 * extent; };
  return (is_round(block_m) || is_round(block_n)) && !overhangs(block_m, tiled::usual_rows(problem)) &&
         !overhangs(block_n, problem.n);
}

// Gives the config the grid of this many waves that reads least from shared memory. False if none divides its
// tile.
bool arrange_waves(CdnaGemmConfig& config, int waves) {
  int least = std::numeric_limits<int>::max();
  for (int waves_m = 1; waves_m <= waves; waves_m *= 2) {
    const int waves_n = waves / waves_m;
    const int rows = config.block_m / waves_m + config.block_n / waves_n;
    if (config.block_m % (waves_m * kFragmentRows) != 0 || config.block_n % (waves_n * kFragmentRows) != 0 ||
        rows >= least)
      continue;
    least = rows;
    config.waves_m = waves_m;
    config.waves_n = waves_n;
  }
  return least != std::numeric_limits<int>::max();
}

// The default is used unmeasured, so no candidate may come near to spilling.
bool fits(const Target& target, const GemmProblem& problem, const CdnaGemmConfig& config) {
  const int margin = config.teams != 0 ? 0 : 16;
  return !why_not(target, problem, config) && Tile(target, problem, config).registers + margin <= kRegisters;
}

// Enough stages to have kBytesInFlight at the loop's tightest wait. Rows past the matrix load nothing, but
// at least half of the tile counts.
void deepen(const Target& target, const GemmProblem& problem, CdnaGemmConfig& config) {
  const int64_t rows = std::min<int64_t>(config.block_m, tiled::usual_rows(problem)) +
                       std::min<int64_t>(config.block_n, problem.n);
  const int64_t step_bytes = std::max<int64_t>(rows, (config.block_m + config.block_n) / 2) * config.block_k *
                             size_of(problem.a_type);
  const int landed_stages = loads_directly(target) ? 2 : 1;
  config.stages = landed_stages + static_cast<int>(ceil_div(kBytesInFlight, step_bytes));
}

// Each has a source of its own.
std::vector<CdnaGemmConfig> loops_for(const Target& target, const GemmProblem& problem, int block_m,
                                      int block_n) {
  const int slice = kLineBytes / size_of(problem.a_type);
  std::vector<CdnaGemmConfig> loops;
  CdnaGemmConfig config{.block_m = block_m,
                        .block_n = block_n,
                        .block_k = slice,
                        .teams = 1,
                        .stages = loads_directly(target) ? 2 : 1,
                        .split_k = 1,
                        .group_m = 8,
                        .xcd_order = target.chiplets > 1 ? 1 : 0};
  if (arrange_waves(config, 8) && fits(target, problem, config)) loops.push_back(config);

  config.teams = 0;
  if (!arrange_waves(config, 4) && !arrange_waves(config, 2) && !arrange_waves(config, 1)) return loops;
  for (config.block_k = slice; config.block_k <= 4 * slice; config.block_k *= 2) {
    deepen(target, problem, config);
    if (fits(target, problem, config)) loops.push_back(config);
  }
  return loops;
}

// The config with the splits of K that the estimate likes best. Parts that would be empty are no split.
std::vector<CdnaGemmConfig> with_splits(const Target& target, const GemmProblem& problem,
                                        CdnaGemmConfig config) {
  const int64_t tiles = Tile(target, problem, config).count.usual;
  const int64_t steps = ceil_div(problem.k, config.block_k);
  std::vector<std::pair<double, int>> splits;
  for (const int parts : {1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 32, 64}) {
    if (parts > 1 && (tiles > 2 * target.cus / parts || steps < 2 * parts)) break;
    config.split_k = parts;
    if (ceil_div(steps, ceil_div(steps, parts)) == parts)
      splits.emplace_back(estimate_cycles(target, problem, config), parts);
  }
  std::ranges::sort(splits);
  splits.resize(std::min<size_t>(splits.size(), 4));
  std::vector<CdnaGemmConfig> configs;
  for (const auto& [cycles, parts] : splits) {
    config.split_k = parts;
    configs.push_back(config);
  }
  return configs;
}

// The order of tiles matters only where they do not all run at once.
void add_orders(const Target& target, const GemmProblem& problem, std::vector<CdnaGemmConfig>& configs) {
  for (size_t i = 0, count = configs.size(); i < count; ++i) {
    CdnaGemmConfig config = configs[i];
    if (Tile(target, problem, config).count.usual / problem.g <= target.cus || problem.m <= config.block_m)
      continue;
    config.group_m = 4;
    configs.push_back(config);
    config.group_m = configs[i].group_m;
    config.xcd_order = 0;
    if (target.chiplets > 1) configs.push_back(config);
  }
}

}  // namespace

std::vector<CdnaGemmConfig> candidates(const Target& target, const GemmProblem& problem) {
  std::vector<std::vector<CdnaGemmConfig>> sources;
  for (const int block_m : kSides) {
    for (const int block_n : kSides) {
      if (!is_worth_trying(block_m, block_n, problem)) continue;
      for (const CdnaGemmConfig& loop : loops_for(target, problem, block_m, block_n))
        sources.push_back(with_splits(target, problem, loop));
    }
  }
  auto configs = most_promising(
      sources, [&](const CdnaGemmConfig& config) { return estimate_cycles(target, problem, config); },
      kMostSources, [](double least) { return 3 * least; });
  add_orders(target, problem, configs);
  return configs;
}

std::vector<CdnaGemmConfig> settlings(const Target& target, const GemmProblem& problem,
                                      const CdnaGemmConfig& config) {
  return split_settlings(CdnaGemmFamily::space, target, problem, config, with_splits);
}

}  // namespace tiletune::cdna_gemm
