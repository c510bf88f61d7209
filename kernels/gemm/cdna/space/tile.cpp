#include <algorithm>

#include "kernels/gemm/cdna/space/space.hpp"

namespace tiletune::cdna_gemm {

bool loads_directly(const Target& target) { return target.features().matrix_unit == MatrixUnit::cdna4; }

// A gated tile reaches from a gate to its value, N / 2 rows further on.
int64_t longest_b_stride(const GemmProblem& problem) {
  if (!problem.epilogue.gated || (!problem.trans_b && size_of(problem.b_type) == 2)) return kLongestLine;
  constexpr int64_t kLongestTile = 512;
  constexpr int64_t kReach = int64_t{1} << 31;
  return std::min(kReach / size_of(problem.b_type) / (problem.out_columns() + kLongestTile), kLongestLine);
}

Tile::Tile(const Target& target, const GemmProblem& problem, const CdnaGemmConfig& config)
    : waves(config.waves_m * config.waves_n),
      slices(config.block_k * size_of(problem.a_type) / kLineBytes),
      fragments_m(config.block_m / config.waves_m / kFragmentRows),
      fragments_n(config.block_n / config.waves_n / kFragmentRows),
      step_bytes((config.block_m + config.block_n) * slices * kLineBytes),
      shared_stages(loads_directly(target) || config.teams != 0 ? config.stages : 2),
      shared_bytes(shared_stages * step_bytes),
      count(tiled::count_tiles(problem, config.block_m, config.block_n)) {
  const bool has_scales = problem.scales == Scales::block;
  const bool is_direct = loads_directly(target);
  const auto add_operand = [&](int rows, int fragments, bool is_k_contiguous) {
    const bool transposes = !is_k_contiguous && size_of(problem.a_type) == 2;
    const bool in_registers = transposes && !is_direct;
    const int round_bytes = in_registers ? 64 : 16;  // For each lane.
    const auto rounds =
        static_cast<int>(ceil_div(rows * slices * kLineBytes, waves * target.wave_size * round_bytes));
    step_loads += in_registers ? 8 * rounds : rounds;
    const int read_addresses = !transposes ? 2 : is_direct ? fragments : 4;
    const int write_addresses = is_direct ? 0 : transposes ? 4 * rounds : 1;
    // A ring adds the stage to each address.
    registers += rounds + (config.teams != 0 ? 1 : 2) * (read_addresses + write_addresses);
    if (!is_direct) registers += config.stages * rounds * round_bytes / 4;
    if (!has_scales) return;
    const int threads = waves * target.wave_size;
    const auto scale_loads = static_cast<int>(ceil_div(rows * slices, threads));
    step_loads += scale_loads;
    shared_bytes += shared_stages * scale_loads * threads * 4;
    registers += 2 + scale_loads * (2 + (slices > 1 ? 1 : 0) + (is_direct ? 0 : config.stages));
  };
  add_operand(config.block_m, fragments_m, !problem.trans_a);
  add_operand(config.block_n, fragments_n, problem.trans_b);

  const auto [minor, major] = std::minmax(fragments_m, fragments_n);
  const int held_fragments = config.teams != 0 ? (major + 1) / 2 + minor : 2 * (major + minor);
  constexpr int kOtherRegisters = 6;
  registers += 4 * fragments_m * fragments_n + 8 * held_fragments + kOtherRegisters;
  constexpr int kProductRegisters = 14;
  if (has_scales) registers += held_fragments + kProductRegisters;
}

}  // namespace tiletune::cdna_gemm
