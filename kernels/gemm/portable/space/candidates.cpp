#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/gemm/hopper/space/tile.hpp"
#include "kernels/gemm/portable/space/resources.hpp"
#include "kernels/gemm/tiled/space/tile_counts.hpp"

// The portable gemm's space: tilings that suit the instruction, crossed with the other fields, and ordered
// by a rough estimate of their time.
namespace tiletune::portable {
namespace {

struct Tiling {
  int block_m;
  int block_n;
  int depth;  // Elements of 16 bits, or for FMA of any size.
  int waves_m;
  int waves_n;
  int stages = 0;  // These two are tuned apart on AMD.
  int occupancy = 0;
};

constexpr Tiling kMmaSyncTilings[] = {
    {128, 256, 64, 2, 4, 3},    {256, 128, 64, 4, 2, 4}, {128, 128, 64, 2, 2, 3, 2},
    {128, 128, 32, 2, 2, 4, 2}, {128, 256, 32, 2, 4, 4}, {128, 128, 32, 2, 4, 3, 2},
    {128, 64, 64, 2, 2, 3},     {64, 128, 64, 2, 2, 4},  {64, 64, 64, 2, 2, 4},
    {32, 64, 128, 2, 2, 4},     {16, 64, 128, 1, 4, 4},  {32, 32, 64, 2, 2, 2},
    {16, 64, 64, 1, 4, 2},      {16, 32, 64, 1, 2, 2},
};

constexpr Tiling kNvidiaFmaTilings[] = {
    {128, 256, 8, 2, 4, 4}, {256, 128, 8, 4, 2, 4}, {128, 128, 8, 2, 2, 4, 2}, {128, 128, 32, 2, 4, 3},
    {64, 128, 16, 1, 4, 4}, {64, 128, 32, 1, 8, 3}, {96, 64, 16, 1, 4, 3, 3},  {64, 64, 16, 2, 2, 3, 4},
    {32, 64, 32, 1, 4, 3},  {32, 32, 16, 1, 2, 2},
};

constexpr Tiling kAmdMatrixTilings[] = {
    {256, 256, 64, 2, 4}, {256, 256, 32, 2, 4}, {256, 128, 64, 4, 2}, {128, 256, 64, 2, 4},
    {256, 128, 32, 4, 2}, {128, 256, 32, 2, 4}, {256, 128, 32, 2, 2}, {128, 128, 64, 2, 2},
    {128, 128, 32, 2, 2}, {128, 128, 64, 2, 4}, {128, 128, 32, 2, 4}, {128, 64, 64, 2, 2},
    {64, 128, 64, 2, 2},  {128, 64, 32, 2, 2},  {64, 64, 64, 2, 2},   {64, 64, 128, 2, 2},
    {32, 128, 64, 1, 4},  {128, 32, 64, 4, 1},  {32, 64, 128, 1, 2},  {32, 32, 64, 2, 2},
    {16, 64, 128, 1, 4},  {64, 16, 128, 4, 1},  {16, 16, 64, 1, 1},
};

constexpr Tiling kAmdFmaTilings[] = {
    {128, 128, 16, 2, 2}, {128, 128, 8, 2, 4}, {128, 128, 16, 2, 4}, {128, 64, 16, 2, 2},
    {64, 128, 16, 2, 2},  {64, 64, 16, 2, 2},  {32, 64, 16, 1, 2},   {32, 32, 16, 1, 1},
};

std::span<const Tiling> tilings_for(const Target& target, const Instruction& instruction) {
  if (target.vendor == Vendor::nvidia) {
    return instruction.size == 0 ? std::span<const Tiling>(kNvidiaFmaTilings) : kMmaSyncTilings;
  }
  return instruction.size == 0 ? std::span<const Tiling>(kAmdFmaTilings) : kAmdMatrixTilings;
}

// Whether the copy to shared memory must turn an operand, so that its lines lie along K.
bool transposes(const GemmProblem& problem) { return problem.trans_a || !problem.trans_b; }

// Whether mma.sync makes each product of 8-bit floats apart, to be added in full f32. ptxas then holds most
// of a step's products at once. On sm_90 such problems get their default from the Hopper family.
bool promotes(const Target& target, const GemmProblem& problem, const Instruction& instruction) {
  return instruction.unit == MatrixUnit::mma_sync && is_fp8(instruction.left) && !problem.fast_accum &&
         problem.scales != Scales::block && !target.features().has_wgmma;
}

PortableGemmConfig config_of(const Target& target, const GemmProblem& problem, const Instruction& instruction,
                             const Tiling& tiling) {
  const bool plain = instruction.size == 0;
  const bool skews = is_cdna(target) && transposes(problem);
  return {.block_m = tiling.block_m,
          .block_n = tiling.block_n,
          .block_k = plain ? tiling.depth : tiling.depth * 2 / size_of(instruction.left),
          .waves_m = tiling.waves_m,
          .waves_n = tiling.waves_n,
          .instruction_rows = instruction.size,
          .kpack = std::max(16 / instruction.lane_bytes(), 1),
          .stages = tiling.stages == 0 ? 2 : tiling.stages,
          .split_k = 1,
          .group_m = 8,
          .xcd_order = target.chiplets > 1 ? 1 : 0,
          .waves_per_eu = promotes(target, problem, instruction) ? 0 : tiling.occupancy,
          .lds_layout = plain   ? kPadded
                        : skews ? kSkewed
                                : kSwizzled};
}

// Each config as it is, and with each of the other values in one field.
void vary(std::vector<PortableGemmConfig>& configs, int PortableGemmConfig::* field,
          std::initializer_list<int> values) {
  const size_t count = configs.size();
  for (const int value : values) {
    for (size_t i = 0; i < count; ++i) {
      if (configs[i].*field == value) continue;
      configs.push_back(configs[i]);
      configs.back().*field = value;
    }
  }
}

int64_t tiles_of(const GemmProblem& problem, const PortableGemmConfig& config) {
  return tiled::count_tiles(problem, config.block_m, config.block_n).usual;
}

// In the time of one multiply-add on one CU. A step costs its arithmetic, its loads and a fixed latency.
double estimated_time(const Target& target, const GemmProblem& problem, const PortableGemmConfig& config) {
  const bool slow = config.instruction_rows == 0 || problem.a_type == DataType::f32;
  const double element_cost = slow ? 12 : 64;
  const double latency = slow ? 1e3 * config.block_k : 128e3;
  const double area = config.block_m * config.block_n;
  const double step = config.block_k * (area + element_cost * (config.block_m + config.block_n)) + latency;
  const double steps = ceil_div(ceil_div(problem.k, config.block_k), config.split_k);
  const double rounds =
      std::ceil(static_cast<double>(tiles_of(problem, config)) * config.split_k / target.cus);
  const double gathering = config.split_k > 1 ? config.split_k * 2 * element_cost * area + 8 * latency : 0;
  return rounds * (steps * step + element_cost * area) + gathering;
}

// A tiling with the splits of K that could fill the device, best first.
std::vector<PortableGemmConfig> with_splits(const Target& target, const GemmProblem& problem,
                                            PortableGemmConfig config) {
  std::vector<PortableGemmConfig> configs{config};
  const int64_t tiles = tiles_of(problem, config);
  for (const int parts : {2, 3, 4, 6, 8, 16, 32, 64}) {
    config.split_k = parts;
    if (tiles > 4 * target.cus / parts || problem.k < int64_t{4} * parts * config.block_k) break;
    configs.push_back(config);
  }
  std::ranges::stable_sort(
      configs, {}, [&](const PortableGemmConfig& each) { return estimated_time(target, problem, each); });
  configs.resize(std::min<size_t>(configs.size(), 3));
  return configs;
}

constexpr int kNarrowLoadRegisters = 72;
constexpr int kConversionRegisters = 48;

// What the copy to shared memory needs beyond the estimate.
int copy_registers(const GemmProblem& problem, const Instruction& instruction) {
  const auto is_ragged = [&](int64_t line) { return line * size_of(problem.a_type) % 16 != 0; };
  if (is_ragged(problem.trans_a ? problem.m : problem.k) ||
      is_ragged(problem.trans_b ? problem.k : problem.out_columns()))
    return kNarrowLoadRegisters;
  const bool converts =
      instruction.left != problem.a_type || (size_of(problem.a_type) == 1 && transposes(problem));
  return converts ? kConversionRegisters : 0;
}

// Large tiles need nearly every register, and narrow loads or a transposing copy would take the rest.
int spare_registers(const Target& target, const GemmProblem& problem, const PortableGemmConfig& config) {
  const GemmResources needs = gemm_resources(target, problem, config);
  const int headroom = copy_registers(problem, needs.instruction) + (target.vendor == Vendor::amd ? 24 : 0);
  return register_budget(target, config.waves_m * config.waves_n, config.waves_per_eu) - needs.registers -
         headroom;
}

// What promoted products may take on top of that. A config without room for them is still worth a try, but
// is no default.
int product_registers(const Target& target, const GemmProblem& problem, const PortableGemmConfig& config) {
  const GemmResources needs = gemm_resources(target, problem, config);
  if (!promotes(target, problem, needs.instruction)) return 0;
  const int products =
      config.block_m * config.block_n / needs.threads * config.block_k / needs.instruction.depth;
  // A conversion's registers are free again by then, but narrow loads keep their addresses.
  const int reused = std::min(copy_registers(problem, needs.instruction), kConversionRegisters);
  return std::max(products * 3 / 4 - reused, 0);
}

// After the search for a group's tile, NVRTC keeps more addresses in registers. Only these two loops have no
// room for that.
int group_registers(const Target& target, const GemmProblem& problem, const PortableGemmConfig& config) {
  const bool is_tight = config.instruction_rows == 0 || problem.scales == Scales::block;
  return target.vendor == Vendor::nvidia && problem.is_grouped() && is_tight ? 40 : 0;
}

// Takes stages away until the config fits.
bool fit(const Target& target, const GemmProblem& problem, PortableGemmConfig& config) {
  config.block_k = std::max(config.block_k, 16 / size_of(problem.a_type));
  while (config.stages > 0 && why_not(target, problem, config)) --config.stages;
  return config.stages > 0 && spare_registers(target, problem, config) >= 0;
}

std::vector<std::vector<PortableGemmConfig>> ranked_tilings(const Target& target,
                                                            const GemmProblem& problem) {
  std::vector<std::vector<PortableGemmConfig>> ranked;
  for (const int size : {16, 32, 0}) {
    const auto instructions = instructions_for(target, size, problem.a_type, problem.b_type);
    if (instructions.empty() || (size == 0 && !ranked.empty())) continue;
    for (const Tiling& tiling : tilings_for(target, instructions.front())) {
      PortableGemmConfig config = config_of(target, problem, instructions.front(), tiling);
      if (fit(target, problem, config)) ranked.push_back(with_splits(target, problem, config));
    }
  }
  std::ranges::stable_sort(ranked, {},
                           [&](const auto& each) { return estimated_time(target, problem, each.front()); });
  return ranked;
}

// On sm_90 the Hopper family is faster wherever it applies, tiny problems apart, and compiling takes time.
size_t tilings_to_keep(const Target& target, const GemmProblem& problem) {
  if (!target.features().has_wgmma) return 20;
  const bool leads = problem.a_type == DataType::f32 || problem.a_type >= DataType::e4m3fnuz ||
                     problem.b_type >= DataType::e4m3fnuz || is_too_small_to_repack(problem);
  return leads ? 7 : 3;
}

}  // namespace

TimeClues gemm_clues(const Target& target, const GemmProblem& problem, const PortableGemmConfig& config) {
  const GemmResources needs = gemm_resources(target, problem, config);
  const int64_t blocks = tiles_of(problem, config) * config.split_k;
  const int64_t rounds = ceil_div(blocks, target.cus);
  const int64_t steps = ceil_div(ceil_div(problem.k, config.block_k), config.split_k);
  // Where rows are not aligned, a thread loads one element at a time, and that decides the time.
  const auto loads =
      static_cast<double>(steps * (config.block_m + config.block_n) * config.block_k) / needs.threads;
  const auto lines = static_cast<double>(std::min<int64_t>(config.block_m, problem.m) +
                                         std::min<int64_t>(config.block_n, problem.n));
  const double elements = lines * static_cast<double>(ceil_div(problem.k, config.split_k));
  const double time = estimated_time(target, problem, config);
  return {{time},
          clue_counts(blocks, 0, rounds, 0, needs.threads, needs.registers, needs.shared_bytes,
                      copy_registers(problem, needs.instruction), time, loads, elements / needs.threads,
                      static_cast<double>(rounds) * elements)};
}

std::vector<PortableGemmConfig> gemm_candidates(const Target& target, const GemmProblem& problem) {
  auto ranked = ranked_tilings(target, problem);
  ranked.resize(std::min(ranked.size(), tilings_to_keep(target, problem)));
  std::vector<PortableGemmConfig> configs;
  for (const auto& splits : ranked) configs.insert(configs.end(), splits.begin(), splits.end());

  if (target.vendor == Vendor::amd) {
    vary(configs, &PortableGemmConfig::stages, {1, 2});
    vary(configs, &PortableGemmConfig::kpack, {1});
    vary(configs, &PortableGemmConfig::lds_layout, {kSwizzled, transposes(problem) ? kSkewed : kPadded});
    vary(configs, &PortableGemmConfig::waves_per_eu, {is_cdna(target) ? 2 : 6});
  }
  std::erase_if(configs, [&](const PortableGemmConfig& config) {
    return why_not(target, problem, config) || spare_registers(target, problem, config) < 0;
  });
  // The order of tiles matters only where they do not all run at once.
  for (size_t i = 0, count = configs.size(); i < count; ++i) {
    PortableGemmConfig config = configs[i];
    if (tiles_of(problem, config) / problem.g <= target.cus) continue;
    config.group_m = target.chiplets > 1 ? 4 : 16;
    configs.push_back(config);
    config.group_m = 8;
    config.xcd_order = 0;
    if (target.chiplets > 1) configs.push_back(config);
  }
  put_safe_default_first(configs, [&](const PortableGemmConfig& config) {
    return spare_registers(target, problem, config) - product_registers(target, problem, config) -
           group_registers(target, problem, config);
  });
  return configs;
}

std::vector<PortableGemmConfig> gemm_settlings(const Target& target, const GemmProblem& problem,
                                               const PortableGemmConfig& config) {
  return split_settlings(PortableGemmFamily::space, target, problem, config, with_splits);
}

}  // namespace tiletune::portable
