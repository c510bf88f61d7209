#include <array>

#include <fmt/format.h>

#include "kernels/gemm_gemm/cpu/family.hpp"
#include "kernels/space/cpu_tiles.hpp"
#include "kernels/space/portable_instruction.hpp"

namespace tiletune {
namespace {

using Config = CpuGemmGemmConfig;

constexpr auto kFields = std::to_array<Field<Config>>({
    {&Config::block_m, {"block_m", "rows of a block", FieldRole::tile_rows}},
    {&Config::block_n,
     {"block_n", "columns of the intermediate that are held at once", FieldRole::tile_columns}},
    {&Config::block_k, {"block_k", "elements of K in one step", FieldRole::tile_depth}},
    {&Config::first_registers,
     {"first_registers", "register tile of the first product: 62 is 6 rows of 2 vectors"}},
    {&Config::second_registers, {"second_registers", "register tile of the second product"}},
});

Config universal(const Target&, DataType) {
  return {192, 256, 128, code_of(kRegisterTiles[0]), code_of(kRegisterTiles[0])};
}

std::optional<std::string> why_not(const Target&, const GemmGemmProblem&, const Config& config) {
  for (const int code : {config.first_registers, config.second_registers}) {
    if (!is_register_tile(tile_of(code)))
      return fmt::format("the CPU family has no register tile {}; 62, for one, is 6 rows of 2 vectors", code);
  }
  return portable::why_out_of_range({{"block_m", config.block_m, 1, kDeepestCpuBlock},
                                     {"block_n", config.block_n, 1, kDeepestCpuBlock},
                                     {"block_k", config.block_k, 1, kDeepestCpuBlock}});
}

// Each block of rows widens B and C again, and each block of the intermediate widens A and loads the sums.
double estimated_cost(const GemmGemmProblem& problem, const Config& config) {
  const auto m = static_cast<double>(std::min<int64_t>(config.block_m, problem.m));
  const auto n = static_cast<double>(std::min<int64_t>(config.block_n, problem.n));
  const auto k = static_cast<double>(std::min<int64_t>(config.block_k, problem.k));
  constexpr double kCachedFloats = 1 << 18;
  const double first = relative_cost(tile_of(config.first_registers), problem.m) + 8 / k;
  const double second = relative_cost(tile_of(config.second_registers), problem.m);
  return (first * problem.k + second * problem.o) / (problem.k + problem.o) + 12 / m + 8 / n +
         0.1 * (m * n + (m + n) * k) / kCachedFloats;
}

std::vector<Config> candidates(const Target&, const GemmGemmProblem& problem) {
  std::vector<Config> configs;
  for (const RegisterTile first : kRegisterTiles) {
    for (const RegisterTile second : kRegisterTiles) {
      // Tiles of unlike heights would each pad the rows.
      if (!suits(first, problem.m) || first.rows != second.rows) continue;
      const int width = first.vectors * kWidestVector;
      for (const int block_m : useful_blocks({48, 192, 384}, problem.m)) {
        for (const int block_n : useful_blocks({2 * width, 4 * width, 8 * width}, problem.n)) {
          for (const int block_k : useful_blocks({128, 256}, problem.k))
            configs.push_back({block_m, block_n, block_k, code_of(first), code_of(second)});
        }
      }
    }
  }
  std::ranges::stable_sort(configs, {}, [&](const Config& each) { return estimated_cost(problem, each); });
  return configs;
}

}  // namespace

const FamilySpace<GemmGemmProblem, Config> CpuGemmGemmFamily::space{
    .number = 0,
    .name = "cpu",
    .fields = kFields,
    .runs_on = [](const Target& target) { return target.vendor == Vendor::cpu; },
    .revision = [](const Target&) { return 1; },
    .why_not = why_not,
    .candidates = candidates,
    .universal = universal};

}  // namespace tiletune
