#include <array>

#include <fmt/format.h>

#include "kernels/attention/cpu/family.hpp"
#include "kernels/space/cpu_tiles.hpp"

namespace tiletune {
namespace {

constexpr auto kFields = std::to_array<Field<CpuAttentionConfig>>({
    {&CpuAttentionConfig::block_q, {"block_q", "queries of a block", FieldRole::tile_rows}},
    {&CpuAttentionConfig::block_k, {"block_k", "keys in one step", FieldRole::tile_depth}},
    {&CpuAttentionConfig::qk_registers,
     {"qk_registers", "register tile of the first product: 62 is 6 rows of 2 vectors", FieldRole::other,
      "qk_instruction"}},
    {&CpuAttentionConfig::pv_registers,
     {"pv_registers", "register tile of the second product", FieldRole::other, "pv_instruction"}},
    {&CpuAttentionConfig::pack_heads,
     {"pack_heads", "1 puts query heads that share keys into one tile", FieldRole::packs_batches}},
});

CpuAttentionConfig config_of(int block_q, int block_k, RegisterTile qk, RegisterTile pv, int pack_heads) {
  return {.block_q = block_q,
          .block_k = block_k,
          .qk_registers = code_of(qk),
          .pv_registers = code_of(pv),
          .pack_heads = pack_heads};
}

CpuAttentionConfig universal(const Target&, DataType) {
  return config_of(192, 128, kRegisterTiles[0], kRegisterTiles[0], 1);
}

std::optional<std::string> why_not(const Target&, const AttentionProblem&, const CpuAttentionConfig& config) {
  const RegisterTile qk = tile_of(config.qk_registers);
  const RegisterTile pv = tile_of(config.pv_registers);
  if (!is_register_tile(qk) || !is_register_tile(pv)) {
    return fmt::format("the CPU family has no register tile {}; 62, for one, is 6 rows of 2 vectors",
                       is_register_tile(qk) ? config.pv_registers : config.qk_registers);
  }
  if (std::min(config.block_q, config.block_k) < 1 ||
      std::max(config.block_q, config.block_k) > kDeepestCpuBlock) {
    return fmt::format("block_q and block_k must be from 1 to {}", kDeepestCpuBlock);
  }
  if (config.pack_heads != 0 && config.pack_heads != 1) return "pack_heads must be 0 or 1";
  return std::nullopt;
}

// Sharing a block never costs the CPU anything, so the candidates always pack.
int64_t packed_rows(const AttentionProblem& problem) {
  return problem.seq_q * (problem.heads_q / problem.heads_kv);
}

double estimated_cost(const AttentionProblem& problem, const CpuAttentionConfig& config) {
  const int64_t rows = std::min<int64_t>(config.block_q, packed_rows(problem));
  const int64_t keys = std::min<int64_t>(config.block_k, problem.seq_k);
  const auto product = [rows](int code, int64_t columns) {
    const RegisterTile tile = tile_of(code);
    const int64_t padded = round_up(columns, tile.vectors * kWidestVector);
    return relative_cost(tile, rows) * static_cast<double>(padded) / static_cast<double>(columns);
  };
  const double diagonal = problem.causal ? static_cast<double>(keys) / static_cast<double>(problem.seq_k) : 0;
  constexpr double kCachedFloats = 1 << 18;
  return product(config.qk_registers, keys) + product(config.pv_registers, problem.dim_v) + diagonal +
         24.0 / rows + 24.0 / keys + 0.5 * rows * (keys + problem.dim_qk + problem.dim_v) / kCachedFloats;
}

std::vector<CpuAttentionConfig> candidates(const Target&, const AttentionProblem& problem) {
  std::vector<CpuAttentionConfig> configs;
  const int64_t rows = packed_rows(problem);
  for (const RegisterTile qk : kRegisterTiles) {
    for (const RegisterTile pv : kRegisterTiles) {
      // Tiles of unlike heights would each pad the rows.
      if (!suits(qk, rows) || qk.rows != pv.rows) continue;
      const int width = qk.vectors == 3 ? 48 : 64;
      for (const int block_q : useful_blocks({48, 96, 192, 384}, rows)) {
        for (const int block_k : useful_blocks({width, 2 * width, 4 * width}, problem.seq_k)) {
          configs.push_back(config_of(block_q, block_k, qk, pv, 1));
        }
      }
    }
  }
  std::ranges::stable_sort(configs, {},
                           [&problem](const auto& each) { return estimated_cost(problem, each); });
  return configs;
}

}  // namespace

const FamilySpace<AttentionProblem, CpuAttentionConfig> CpuAttentionFamily::space{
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
