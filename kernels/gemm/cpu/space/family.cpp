#include <array>

#include <fmt/format.h>

#include "kernels/gemm/cpu/family.hpp"
#include "kernels/space/cpu_tiles.hpp"

namespace tiletune {
namespace {

constexpr auto kFields = std::to_array<Field<CpuGemmConfig>>({
    {&CpuGemmConfig::block_m, {"block_m", "rows of a block's output tile", FieldRole::tile_rows}},
    {&CpuGemmConfig::block_n, {"block_n", "columns of a block's output tile", FieldRole::tile_columns}},
    {&CpuGemmConfig::block_k, {"block_k", "elements of K in one step", FieldRole::tile_depth}},
    {&CpuGemmConfig::register_rows,
     {"register_rows", "rows of the sums that are kept in registers", FieldRole::workers, "waves_m"}},
    {&CpuGemmConfig::register_vectors,
     {"register_vectors", "vectors in each of those rows", FieldRole::workers, "waves_n"}},
});

constexpr int kLargestBlock = 4096;

CpuGemmConfig config_of(int block_m, int block_n, int block_k, RegisterTile tile) {
  return {.block_m = block_m,
          .block_n = block_n,
          .block_k = block_k,
          .register_rows = tile.rows,
          .register_vectors = tile.vectors};
}

CpuGemmConfig universal(const Target&, DataType) { return config_of(192, 256, 128, kRegisterTiles[0]); }

std::optional<std::string> why_not(const Target&, const GemmProblem&, const CpuGemmConfig& config) {
  const RegisterTile tile{config.register_rows, config.register_vectors};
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
double estimated_cost(const GemmProblem& problem, const CpuGemmConfig& config) {
  const auto m = static_cast<double>(std::min<int64_t>(config.block_m, problem.m));
  const auto n = static_cast<double>(std::min<int64_t>(config.block_n, problem.n));
  const auto k = static_cast<double>(std::min<int64_t>(config.block_k, problem.k));
  constexpr double kCachedFloats = 1 << 18;
  return relative_cost({config.register_rows, config.register_vectors}, problem.m) + 12 / m + 8 / n + 8 / k +
         0.1 * (m * n + (m + n) * k) / kCachedFloats;
}

std::vector<CpuGemmConfig> candidates(const Target&, const GemmProblem& problem) {
  std::vector<CpuGemmConfig> configs;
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
                           [&problem](const CpuGemmConfig& each) { return estimated_cost(problem, each); });
  return configs;
}

}  // namespace

const FamilySpace<GemmProblem, CpuGemmConfig> CpuGemmFamily::space{
    .number = 0,
    .name = "cpu",
    .fields = kFields,
    .is_in_v1 = true,
    .runs_on = [](const Target& target) { return target.vendor == Vendor::cpu; },
    .revision = [](const Target&) { return 2; },
    .why_not = why_not,
    .candidates = candidates,
    .universal = universal};

}  // namespace tiletune
