#include <fmt/format.h>

#include "kernels/space/cpu_tiles.hpp"
#include "kernels/space/family_space.hpp"

namespace tiletune {
namespace {

constexpr int kLargestBlock = 4096;

GemmConfig config_of(int block_m, int block_n, int block_k, RegisterTile tile) {
  return {.family = kCpuFamily,
          .block_m = block_m,
          .block_n = block_n,
          .block_k = block_k,
          .waves_m = tile.rows,
          .waves_n = tile.vectors};
}

GemmConfig universal(const Target&, DataType) { return config_of(192, 256, 128, kRegisterTiles[0]); }

std::optional<std::string> why_not(const Target&, const GemmProblem&, const GemmConfig& config) {
  const RegisterTile tile{config.waves_m, config.waves_n};
  if (config != config_of(config.block_m, config.block_n, config.block_k, tile)) {
    return "the CPU family uses only block_m, block_n, block_k, waves_m and waves_n; the rest must be 0";
  }
  if (!is_register_tile(tile)) {
    return fmt::format("the CPU family has no register tile of {} rows and {} vectors", tile.rows,
                       tile.vectors);
  }
  if (std::min(config.block_m, config.block_n) < 1 ||
      std::max(config.block_m, config.block_n) > kLargestBlock) {
    return fmt::format("block_m and block_n must be from 1 to {}", kLargestBlock);
  }
  if (config.block_k < 1 || config.block_k > kDeepestCpuBlock) {
    return fmt::format("block_k must be from 1 to {}", kDeepestCpuBlock);
  }
  return std::nullopt;
}

// Widening is repeated for each block along the other side, and blocks should stay in the second-level cache.
double estimated_cost(const GemmProblem& problem, const GemmConfig& config) {
  const auto m = static_cast<double>(std::min<int64_t>(config.block_m, problem.m));
  const auto n = static_cast<double>(std::min<int64_t>(config.block_n, problem.n));
  const auto k = static_cast<double>(std::min<int64_t>(config.block_k, problem.k));
  constexpr double kCachedFloats = 1 << 18;
  return relative_cost({config.waves_m, config.waves_n}, problem.m) + 12 / m + 8 / n + 8 / k +
         0.1 * (m * n + (m + n) * k) / kCachedFloats;
}

std::vector<GemmConfig> candidates(const Target&, const GemmProblem& problem) {
  std::vector<GemmConfig> configs;
  for (const RegisterTile tile : kRegisterTiles) {
    if (!suits(tile, problem.m)) continue;
    const int width = tile.vectors == 3 ? 48 : 64;
    for (const int block_m : useful_blocks({48, 192, 384, 768}, problem.m)) {
      for (const int block_n : useful_blocks({width, 4 * width, 8 * width}, problem.n)) {
        for (const int block_k : useful_blocks({64, 128, 256, 512}, problem.k)) {
          configs.push_back(config_of(block_m, block_n, block_k, tile));
        }
      }
    }
  }
  std::ranges::stable_sort(configs, {},
                           [&problem](const GemmConfig& each) { return estimated_cost(problem, each); });
  return configs;
}

}  // namespace

const GemmSpace kCpuGemmSpace{.runs_on = [](const Target& target) { return target.vendor == Vendor::cpu; },
                              .why_not = why_not,
                              .candidates = candidates,
                              .universal = universal};

}  // namespace tiletune
