#include "kernels/gemm/portable/space/resources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "kernels/gemm/portable/family.hpp"
#include "kernels/gemm/tiled/space/tile_counts.hpp"
#include "kernels/runtime/launcher.hpp"

namespace tiletune {
namespace portable {
namespace {

// Apart, so that a change to one vendor's code leaves the other's times fresh.
constexpr int kAmdRevision = 4;
constexpr int kNvidiaRevision = 3;

constexpr auto kFields = std::to_array<Field<PortableGemmConfig>>({
    {&PortableGemmConfig::block_m, {"block_m", "rows of a block's output tile", FieldRole::tile_rows}},
    {&PortableGemmConfig::block_n, {"block_n", "columns of a block's output tile", FieldRole::tile_columns}},
    {&PortableGemmConfig::block_k, {"block_k", "elements of K in one step", FieldRole::tile_depth}},
    {&PortableGemmConfig::waves_m, {"waves_m", "waves along M", FieldRole::workers}},
    {&PortableGemmConfig::waves_n, {"waves_n", "waves along N", FieldRole::workers}},
    {&PortableGemmConfig::instruction_rows,
     {"instruction_rows", "rows of the matrix instruction; 0 is plain FMA", FieldRole::other, "instruction"}},
    {&PortableGemmConfig::kpack, {"kpack", "matrix instructions fed by one shared memory read"}},
    {&PortableGemmConfig::stages, {"stages", "K steps that are in flight at once", FieldRole::stages}},
    {&PortableGemmConfig::split_k,
     or_automatic(
         {"split_k", "parts of K, added in a fixed order; 1 is off, and 0 automatic", FieldRole::split})},
    {&PortableGemmConfig::group_m, {"group_m", "rows of tiles that are walked together, for cache reuse"}},
    {&PortableGemmConfig::xcd_order, {"xcd_order", "1 keeps neighbouring tiles on one chiplet"}},
    {&PortableGemmConfig::waves_per_eu, {"waves_per_eu", "occupancy to compile for; 0 is no hint"}},
    {&PortableGemmConfig::lds_layout,
     {"lds_layout", "against bank conflicts: 0 padded, 1 swizzled, 2 skewed"}},
});

std::optional<std::string> why_bad_field(const Target& target, const PortableGemmConfig& config) {
  const bool plain = config.instruction_rows == 0;
  return why_out_of_range({
      {"block_m", config.block_m, 16, 512},
      {"block_n", config.block_n, 16, 512},
      {"block_k", config.block_k, 8, plain ? 64 : 512},
      {"waves_m", config.waves_m, 1, 16},
      {"waves_n", config.waves_n, 1, 16},
      {"kpack", config.kpack, 1, plain || target.vendor == Vendor::nvidia ? 1 : 4},
      {"stages", config.stages, has_async_copy(target) ? 2 : 1, 8},
      {"split_k", config.split_k, 1, 128},
      {"group_m", config.group_m, 1, 64},
      {"xcd_order", config.xcd_order, 0, 1},
      {"waves_per_eu", config.waves_per_eu, 0, 8},
      {"lds_layout", config.lds_layout, kPadded, plain ? kPadded : kSkewed},
  });
}

std::optional<std::string> why_bad_tiling(const Instruction& instruction, const GemmProblem& problem,
                                          const PortableGemmConfig& config) {
  const unsigned waves = config.waves_m * config.waves_n;
  if (!std::has_single_bit(waves) || waves > 16) return "a block must have 1, 2, 4, 8 or 16 waves";
  if (config.block_m % (config.waves_m * instruction.rows()) != 0 ||
      config.block_n % (config.waves_n * instruction.columns()) != 0) {
    return fmt::format("a wave's tile must be a multiple of {}x{}", instruction.rows(),
                       instruction.columns());
  }
  const auto is_power_of_two = [](unsigned value) { return std::has_single_bit(value); };
  if (config.lds_layout != kPadded && !(is_power_of_two(config.block_m) && is_power_of_two(config.block_n))) {
    return "a swizzled tile's block_m and block_n must be powers of two";
  }
  if (config.kpack == 3 || (config.kpack > 1 && config.kpack * instruction.lane_bytes() > 16)) {
    return fmt::format("kpack {} is not one read of up to 16 bytes", config.kpack);
  }
  const int depth_step = std::max({instruction.depth * config.kpack, 16 / size_of(problem.a_type), 8});
  if (config.block_k % depth_step != 0) return fmt::format("block_k must be a multiple of {}", depth_step);
  return std::nullopt;
}

// A lane's block scales, of its rows and of its columns.
int scale_registers(const Instruction& instruction, const GemmProblem& problem,
                    const PortableGemmConfig& config) {
  const int step_rows = instruction.size == 0 ? 4 : instruction.unit == MatrixUnit::mma_sync ? 2 : 1;
  const int rows = config.block_m / config.waves_m / instruction.rows() * step_rows;
  const int sums = config.block_m / config.waves_m * config.block_n / config.waves_n / instruction.wave_size;
  return rows + sums / rows / scale_run(problem, instruction);
}

PortableGemmConfig universal(const Target& target, DataType type) {
  const auto matrix = instructions_for(target, 16, type, type);
  PortableGemmConfig config{.block_m = 64,
                            .block_n = 64,
                            .block_k = 16,
                            .waves_m = 2,
                            .waves_n = 2,
                            .kpack = 1,
                            .stages = 2,
                            .split_k = 1,
                            .group_m = 8};
  if (matrix.empty()) return config;
  config.instruction_rows = 16;
  config.block_k = std::max(type == DataType::f32 ? 16 : 64, matrix.front().depth);
  config.lds_layout = kSwizzled;
  return config;
}

}  // namespace

int scale_run(const GemmProblem& problem, const Instruction& instruction) {
  const bool has_offset = problem.scales == Scales::block && problem.epilogue.gated;
  return static_cast<int>(std::gcd(has_offset ? problem.out_columns() : 0, instruction.run()));
}

GemmResources gemm_resources(const Target& target, const GemmProblem& problem,
                             const PortableGemmConfig& config) {
  const Instruction instruction =
      instructions_for(target, config.instruction_rows, problem.a_type, problem.b_type).at(0);
  const int threads = config.waves_m * config.waves_n * target.wave_size;
  const int read_bytes = instruction.lane_bytes() * config.kpack;
  const int stage_bytes =
      tile_bytes(instruction,
                 {config.block_m, config.block_k, !problem.trans_a, config.lds_layout, read_bytes}) +
      tile_bytes(instruction,
                 {config.block_n, config.block_k, problem.trans_b, config.lds_layout, read_bytes});

  constexpr int kAddressRegisters = 20;
  const int sums = config.block_m * config.block_n / threads;
  const int operands = (config.block_m / config.waves_m / instruction.rows() +
                        config.block_n / config.waves_n / instruction.columns()) *
                       read_bytes / 4;
  const int prefetched = has_async_copy(target) ? 0
                                                : (config.block_m + config.block_n) * config.block_k *
                                                      size_of(problem.a_type) / 4 / threads;
  const int scaling =
      problem.scales == Scales::block ? sums + scale_registers(instruction, problem, config) : 0;
  return {instruction, threads, config.stages * stage_bytes,
          sums + scaling + 2 * operands + prefetched + kAddressRegisters};
}

std::optional<std::string> why_not(const Target& target, const GemmProblem& problem,
                                   const PortableGemmConfig& config) {
  if (auto reason = why_bad_field(target, config)) return reason;
  const auto instructions = instructions_for(target, config.instruction_rows, problem.a_type, problem.b_type);
  if (instructions.empty()) {
    return fmt::format("{} has no matrix instruction of {} rows for {}", target.arch, config.instruction_rows,
                       to_string(problem.a_type));
  }
  if (auto reason = why_bad_tiling(instructions.front(), problem, config)) return reason;

  const GemmResources needs = gemm_resources(target, problem, config);
  if (auto reason = why_too_large(target, needs.shared_bytes, needs.registers,
                                  config.waves_m * config.waves_n, config.waves_per_eu)) {
    return reason;
  }
  const int64_t tiles = tiled::count_tiles(problem, config.block_m, config.block_n).most;
  if (config.split_k > 1 && tiles > static_cast<int64_t>(kScratchCounters)) {
    return fmt::format("split_k takes at most {} tiles", kScratchCounters);
  }
  return std::nullopt;
}

}  // namespace portable

const FamilySpace<GemmProblem, PortableGemmConfig> PortableGemmFamily::space{
    .number = 1,
    .name = "portable",
    .fields = portable::kFields,
    .is_in_v1 = true,
    .runs_on = [](const Target& target) { return target.vendor != Vendor::cpu; },
    .revision =
        [](const Target& target) {
          return target.vendor == Vendor::amd ? portable::kAmdRevision : portable::kNvidiaRevision;
        },
    .why_not = portable::why_not,
    .candidates = portable::gemm_candidates,
    .universal = portable::universal,
    .clues = portable::gemm_clues,
    .settlings = portable::gemm_settlings};

}  // namespace tiletune
