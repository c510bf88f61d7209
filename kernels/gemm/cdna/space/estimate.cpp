#include <algorithm>
#include <cmath>

#include "kernels/gemm/cdna/space/space.hpp"

// A model that only orders configs. Its rates are the chips' published ones, and its overheads are guesses:
// none has been timed.
namespace tiletune::cdna_gemm {
namespace {

constexpr double kSimds = 4;
constexpr double kMemoryLatency = 1500;
constexpr double kCacheBytesPerCycle = 40;  // From L2 to one CU.
constexpr double kBarrierCycles = 60;
// Beyond this, a team's move no longer fits within the other team's products.
constexpr double kMostSharedShare = 0.65;

struct Chip {
  double fragment_cycles;         // For the product of two fragments.
  double read_bytes_per_cycle;    // From shared memory, which is written at 128.
  double memory_bytes_per_cycle;  // For each CU.
  double late_move_cost;          // CDNA4's products are half as long, so they hide less.
};

constexpr Chip kCdna3{64, 128, 7, 1};
constexpr Chip kCdna4{32, 256, 10, 1.25};

// The longest, and a part of the others: units never overlap perfectly.
double overlapped(std::initializer_list<double> cycles) {
  double sum = 0;
  for (const double each : cycles) sum += each * each * each;
  return std::cbrt(sum);
}

}  // namespace

double estimate_cycles(const Target& target, const GemmProblem& problem, const CdnaGemmConfig& config) {
  const Chip& chip = loads_directly(target) ? kCdna4 : kCdna3;
  const Tile tile(target, problem, config);
  const double steps = static_cast<double>(ceil_div(ceil_div(problem.k, config.block_k), config.split_k));
  const double blocks_per_cu = std::ceil(static_cast<double>(tile.count.usual) * config.split_k / target.cus);
  const int fitting_waves = static_cast<int>(kSimds) * std::min(2 * kRegisters / tile.registers, 8);
  const double resident = std::min<double>(
      blocks_per_cu, std::min(target.shared_bytes / tile.shared_bytes, fitting_waves / tile.waves));

  // Each figure is for one step of one block.
  const double loaded_bytes =
      static_cast<double>(std::min<int64_t>(config.block_m, tiled::usual_rows(problem)) +
                          std::min<int64_t>(config.block_n, problem.n)) *
      tile.slices * kLineBytes;
  const double matrix = chip.fragment_cycles * tile.fragments_m * tile.fragments_n * tile.slices *
                        tile.waves / std::min(tile.waves * resident, kSimds);
  const double read_bytes =
      (tile.fragments_m + tile.fragments_n) * tile.slices * tile.waves * kFragmentRows * kLineBytes;
  const double shared = read_bytes / chip.read_bytes_per_cycle + tile.step_bytes / 128.0;
  const int steps_ahead = config.teams == 0 && loads_directly(target) ? config.stages - 1 : config.stages;
  const double waiting = kMemoryLatency / 2 / (steps_ahead * resident);
  const double barriers = config.teams != 0 ? 4 * kBarrierCycles : kBarrierCycles / resident;
  const double step =
      overlapped({matrix, shared, loaded_bytes / kCacheBytesPerCycle, waiting}) *
          (config.teams != 0 && shared > kMostSharedShare * matrix ? chip.late_move_cost : 1) +
      barriers;

  const double area = config.block_m * config.block_n;
  const double written_bytes = area * size_of(problem.out_type) / (problem.epilogue.gated ? 2 : 1);
  const double ends = 2 * kMemoryLatency / resident + written_bytes / kCacheBytesPerCycle;
  const double computing = blocks_per_cu * (steps * step + ends);

  const double part_bytes = config.split_k > 1 ? 4 * area * config.split_k : 0;
  const double gathering = config.split_k > 1 ? 3 * kMemoryLatency + part_bytes / kCacheBytesPerCycle : 0;
  const double operand_bytes = static_cast<double>(problem.m + problem.n * tiled::busy_groups(problem)) *
                               static_cast<double>(problem.k * problem.g) * size_of(problem.a_type);
  const double rate = chip.memory_bytes_per_cycle * target.cus;
  return overlapped({computing, operand_bytes / rate}) + gathering +
         part_bytes * static_cast<double>(tile.count.usual) / rate;
}

}  // namespace tiletune::cdna_gemm
