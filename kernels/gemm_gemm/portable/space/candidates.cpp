#include <algorithm>
#include <cmath>

#include "kernels/gemm_gemm/portable/space/resources.hpp"
#include "kernels/space/most_promising.hpp"

// The portable gemm_gemm's space: tilings crossed with the instructions of both products, and cut down by a
// rough estimate of their time.
namespace tiletune::portable {
namespace {

struct PairTiling {
  int block_m;
  int block_n;
  int block_o;
  int waves_m;
  int waves_n;
};

// Each tile of D along O repeats the first product, so wide tiles with few rows are worth having.
constexpr PairTiling kPairTilings[] = {
    {128, 64, 256, 2, 4},  {128, 128, 128, 2, 4}, {128, 64, 128, 2, 2}, {128, 64, 64, 4, 1},
    {64, 128, 512, 1, 8},  {64, 128, 256, 2, 4},  {64, 256, 256, 1, 8}, {64, 128, 256, 1, 4},
    {64, 128, 128, 2, 4},  {64, 64, 128, 2, 2},   {64, 64, 64, 2, 2},   {32, 128, 1024, 1, 8},
    {32, 256, 512, 1, 8},  {32, 128, 512, 1, 8},  {32, 128, 256, 1, 8}, {32, 128, 256, 1, 4},
    {32, 64, 256, 1, 4},   {32, 64, 128, 1, 4},   {32, 32, 64, 1, 2},   {32, 32, 32, 1, 1},
    {16, 128, 1024, 1, 8}, {16, 128, 512, 1, 8},  {16, 64, 512, 1, 4},  {16, 64, 256, 1, 4},
    {16, 64, 128, 1, 4},   {16, 32, 256, 1, 2},   {16, 32, 64, 1, 2},
};

std::vector<CodedInstruction> offered_instructions(const Target& target, DataType type) {
  std::vector<CodedInstruction> all = pair_instructions(target, type, 16);
  std::ranges::copy(pair_instructions(target, type, 32), std::back_inserter(all));
  return all.empty() ? pair_instructions(target, type, 0) : all;
}

// A CU's multiply-adds in one cycle. An instruction that has a deeper sibling takes as long as that one.
double products_per_cycle(const Target& target, const Instruction& instruction) {
  if (instruction.size == 0 || instruction.left == DataType::f32) return 100;
  const Instruction deepest =
      instructions_for(target, instruction.size, instruction.left, instruction.right).front();
  return 2400.0 / size_of(instruction.left) * instruction.depth / deepest.depth;
}

// In cycles of a CU. A step costs its arithmetic, its loads, its reads of shared memory and a fixed latency.
double estimated_time(const Target& target, const GemmGemmProblem& problem,
                      const PortableGemmGemmConfig& config) {
  constexpr double kBytesPerCycle = 40;
  constexpr double kLatency = 700;
  const PairResources needs = pair_resources(target, problem, config);
  const PairGrid grid = pair_grid(problem, config);
  const auto product = [&](const Instruction& instruction, int columns, int loaded, int64_t terms, int step) {
    const double arithmetic = config.block_m * columns / products_per_cycle(target, instruction);
    const double reads =
        (config.block_m * config.waves_n + columns * config.waves_m) * size_of(instruction.left) / 128.0;
    const double loads = loaded * size_of(problem.type) / kBytesPerCycle;
    const double busy = step * std::max(arithmetic + reads / 2, loads) + 60;
    return ceil_div(terms, step) * std::max(busy, kLatency / std::max(config.stages - 1, 1)) + kLatency;
  };
  const double chunk = product(needs.first.instruction, config.block_n, config.block_m + config.block_n,
                               problem.k, config.block_k) +
                       product(needs.second.instruction, config.block_o, config.block_o,
                               std::min<int64_t>(config.block_n, problem.n), config.step_n);
  const double sums = 4.0 * std::min<int64_t>(config.block_m, problem.m) * config.block_o / kBytesPerCycle;
  const double rounds = std::ceil(static_cast<double>(problem.g) * grid.tiles * grid.parts / target.cus);
  const double gathering = grid.parts > 1 ? grid.parts * (sums + kLatency / 4) + 3 * kLatency : 0;
  return rounds * (ceil_div(grid.part_columns, config.block_n) * chunk + sums) + gathering;
}

// Narrow loads keep their addresses, and a copy that converts or turns 8-bit floats holds them unpacked.
int spare_registers(const Target& target, const GemmGemmProblem& problem,
                    const PortableGemmGemmConfig& config) {
  const auto is_ragged = [&](int64_t line) { return line * size_of(problem.type) % 16 != 0; };
  const bool ragged = is_ragged(problem.trans_a ? problem.m : problem.k) ||
                      is_ragged(problem.trans_b ? problem.k : problem.n) ||
                      is_ragged(problem.trans_c ? problem.n : problem.o);
  const int headroom =
      (ragged ? 48 : 0) + (is_fp8(problem.type) ? 32 : 0) + (target.vendor == Vendor::amd ? 24 : 0);
  return register_budget(target, config.waves_m * config.waves_n, 0) -
         pair_resources(target, problem, config).registers - headroom;
}

// mma.sync makes each product of 8-bit floats apart, to be added in full f32, and ptxas holds most of a
// step's products at once. A config without room for them is still worth a try, but is no default.
int promoted_registers(const Target& target, const GemmGemmProblem& problem,
                       const PortableGemmGemmConfig& config) {
  const PairResources needs = pair_resources(target, problem, config);
  const auto held = [&](const Instruction& instruction, int columns, int step) {
    const bool promotes = instruction.unit == MatrixUnit::mma_sync && is_fp8(instruction.left);
    return promotes ? config.block_m * columns / needs.threads * step / instruction.depth : 0;
  };
  return std::max(held(needs.first.instruction, config.block_n, config.block_k),
                  held(needs.second.instruction, config.block_o, config.step_n));
}

// The deepest step that loads at most `bytes`, unless the instruction needs more.
int step_for(const Instruction& instruction, DataType type, int lines, int bytes, int64_t terms) {
  int step = std::max({instruction.depth, 16 / size_of(type), 8});
  const int deepest = instruction.size == 0 ? 32 : 256 / size_of(instruction.left);
  while (step < deepest && step < terms && 2 * step * lines * size_of(instruction.left) <= bytes) step *= 2;
  return step;
}

// The tiling with steps of two sizes, each with as many stages as fit.
std::vector<PortableGemmGemmConfig> with_steps(const Target& target, const GemmGemmProblem& problem,
                                               const PairTiling& tiling, const CodedInstruction& first,
                                               const CodedInstruction& second) {
  std::vector<PortableGemmGemmConfig> configs;
  for (const int bytes : {40 << 10, 20 << 10}) {
    PortableGemmGemmConfig config{.block_m = tiling.block_m,
                                  .block_n = tiling.block_n,
                                  .block_o = tiling.block_o,
                                  .block_k = step_for(first.instruction, problem.type,
                                                      tiling.block_m + tiling.block_n, bytes, problem.k),
                                  .step_n = step_for(second.instruction, problem.type, tiling.block_o, bytes,
                                                     std::min<int64_t>(tiling.block_n, problem.n)),
                                  .waves_m = tiling.waves_m,
                                  .waves_n = tiling.waves_n,
                                  .first_instruction = first.code,
                                  .second_instruction = second.code,
                                  .stages = has_async_copy(target) ? 4 : 2,
                                  .split_n = 1};
    while (config.stages > 0 && why_not(target, problem, config)) --config.stages;
    if (config.stages > 0 && spare_registers(target, problem, config) >= 0 &&
        std::ranges::count(configs, config) == 0)
      configs.push_back(config);
  }
  return configs;
}

// The splits that could fill the device, of which no two make the same parts.
std::vector<PortableGemmGemmConfig> with_splits(const Target& target, const GemmGemmProblem& problem,
                                                PortableGemmGemmConfig config) {
  std::vector<PortableGemmGemmConfig> configs{config};
  const int64_t room = 4 * target.cus / problem.g / pair_grid(problem, config).tiles;
  for (const int parts : {2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 128}) {
    config.split_n = parts;
    config.split_n = static_cast<int>(pair_grid(problem, config).parts);
    if (config.split_n > configs.back().split_n && config.split_n <= room) configs.push_back(config);
  }
  return configs;
}

}  // namespace

std::vector<PortableGemmGemmConfig> pair_candidates(const Target& target, const GemmGemmProblem& problem) {
  const std::vector<CodedInstruction> instructions = offered_instructions(target, problem.type);
  std::vector<std::vector<PortableGemmGemmConfig>> sources;
  for (const PairTiling& tiling : kPairTilings) {
    for (const CodedInstruction& first : instructions) {
      for (const CodedInstruction& second : instructions) {
        for (const PortableGemmGemmConfig& config : with_steps(target, problem, tiling, first, second))
          sources.push_back(with_splits(target, problem, config));
      }
    }
  }
  // Instructions of equal speed would otherwise fill the space with a few tilings.
  const size_t most_sources = std::min<size_t>(20 * instructions.size() * instructions.size(), 160);
  std::vector<PortableGemmGemmConfig> configs = most_promising(
      sources, [&](const auto& each) { return estimated_time(target, problem, each); }, most_sources,
      [](double least) { return 2 * least; });
  put_safe_default_first(configs, [&](const auto& each) {
    return spare_registers(target, problem, each) - promoted_registers(target, problem, each);
  });
  return configs;
}

}  // namespace tiletune::portable
