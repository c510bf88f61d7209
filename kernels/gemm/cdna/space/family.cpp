#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/gemm/cdna/space/space.hpp"
#include "kernels/runtime/launcher.hpp"
#include "kernels/space/portable_instruction.hpp"

namespace tiletune {
namespace cdna_gemm {
namespace {

constexpr auto kFields = std::to_array<Field<CdnaGemmConfig>>({
    {&CdnaGemmConfig::block_m, {"block_m", "rows of a block's output tile", FieldRole::tile_rows}},
    {&CdnaGemmConfig::block_n, {"block_n", "columns of a block's output tile", FieldRole::tile_columns}},
    {&CdnaGemmConfig::block_k, {"block_k", "elements of K in one step", FieldRole::tile_depth}},
    {&CdnaGemmConfig::waves_m, {"waves_m", "waves along M", FieldRole::workers}},
    {&CdnaGemmConfig::waves_n, {"waves_n", "waves along N", FieldRole::workers}},
    {&CdnaGemmConfig::teams, {"teams", "1: two teams of waves take turns to multiply; 0: all work in step"}},
    {&CdnaGemmConfig::stages, {"stages", "K steps that are loaded ahead", FieldRole::stages}},
    {&CdnaGemmConfig::split_k,
     or_automatic(
         {"split_k", "parts of K, added in a fixed order; 1 is off, and 0 automatic", FieldRole::split})},
    {&CdnaGemmConfig::group_m, {"group_m", "rows of tiles that are walked together, for cache reuse"}},
    {&CdnaGemmConfig::xcd_order, {"xcd_order", "1 keeps neighbouring tiles on one chiplet"}},
});

std::optional<std::string> why_bad_types(const Target& target, const GemmProblem& problem) {
  const auto instructions = portable::instructions_for(target, kFragmentRows, problem.a_type, problem.b_type);
  if (problem.a_type != DataType::f32 && !instructions.empty() &&
      instructions.front().left == problem.a_type && instructions.front().right == problem.b_type) {
    return std::nullopt;
  }
  return fmt::format("the cdna family takes f16, bf16, i8 and {}'s own 8-bit floats", target.arch);
}

std::optional<std::string> why_bad_field(const Target& target, const GemmProblem& problem,
                                         const CdnaGemmConfig& config) {
  const int slice = kLineBytes / size_of(problem.a_type);
  const bool teams = config.teams == 1;
  const int team_stages = loads_directly(target) ? 2 : 1;
  if (auto reason = portable::why_out_of_range({
          {"teams", config.teams, 0, 1},
          {"block_m", config.block_m, 16, 512},
          {"block_n", config.block_n, 16, 512},
          {"block_k", config.block_k, slice, teams ? slice : 8 * slice},
          {"waves_m", config.waves_m, 1, 8},
          {"waves_n", config.waves_n, 1, 8},
          {"stages", config.stages, teams ? team_stages : 2, teams ? team_stages : 16},
          {"split_k", config.split_k, 1, 128},
          {"group_m", config.group_m, 1, 64},
          {"xcd_order", config.xcd_order, 0, 1},
      })) {
    return reason;
  }
  if (config.block_k % slice != 0) return fmt::format("block_k must be a multiple of {}", slice);
  const unsigned waves = config.waves_m * config.waves_n;
  if (!std::has_single_bit(waves) || waves > 8) return "a block must have 1, 2, 4 or 8 waves";
  if (config.block_m % (config.waves_m * kFragmentRows) != 0 ||
      config.block_n % (config.waves_n * kFragmentRows) != 0)
    return "a wave's tile must be a multiple of 16x16";
  return std::nullopt;
}

// Offsets within a tile have 31 bits. An operand whose stride is too large for that is copied, so only the
// length of its lines is limited. The copy's grid has a limit too.
std::optional<std::string> why_too_long(const GemmProblem& problem) {
  const int64_t longest =
      std::max({problem.trans_a ? problem.m : 0, problem.trans_b ? 0 : problem.n, problem.k});
  if (longest > kLongestLine)
    return fmt::format("the cdna family takes lines of up to {} elements, not {}", kLongestLine, longest);
  constexpr int64_t kMostSquares = int64_t{1} << 20;
  if (ceil_div(std::max(problem.m, problem.n), 64) * ceil_div(problem.k, 64) > kMostSquares / problem.g)
    return "the cdna family takes operands of up to 2^32 elements, with sides rounded up to 64";
  return std::nullopt;
}

std::optional<std::string> why_bad_gating(const GemmProblem& problem) {
  if (!problem.epilogue.gated) return std::nullopt;
  const int size = size_of(problem.b_type);
  const bool is_read_along_n = !problem.trans_b && size == 2;
  // A load along N, and the columns that share a lane's block scale, must start where the values do.
  if ((is_read_along_n || problem.scales == Scales::block) && problem.n % 16 != 0)
    return "with block scales, or a 16-bit B that is not transposed, the cdna family gates only multiples of "
           "16 columns";
  if (!is_read_along_n && round_up(problem.k, kLineBytes / size) > longest_b_stride(problem))
    return "the cdna family gates weights of less than 4 GiB";
  return std::nullopt;
}

// A copy costs about as long as the portable family, which reads the operands where they are, takes for a
// small problem. A skinny one is bound by reading its operands, and a copy would triple that.
bool is_better_left_in_place(const GemmProblem& problem) {
  const int size = size_of(problem.a_type);
  const auto is_copied = [&](int64_t extent, bool is_k_contiguous) {
    return (size == 1 && !is_k_contiguous) || (is_k_contiguous ? problem.k : extent) * size % 16 != 0;
  };
  constexpr double kLeastProducts = 256e6;
  constexpr int64_t kLeastReuse = 128;
  const bool is_small = problem.flops() / 2 < kLeastProducts;
  return (is_copied(problem.m, !problem.trans_a) && (is_small || problem.n < kLeastReuse)) ||
         (is_copied(problem.n, problem.trans_b) && (is_small || tiled::usual_rows(problem) < kLeastReuse));
}

}  // namespace

std::optional<std::string> why_not(const Target& target, const GemmProblem& problem,
                                   const CdnaGemmConfig& config) {
  if (auto reason = why_bad_types(target, problem)) return reason;
  if (auto reason = why_bad_field(target, problem, config)) return reason;
  const Tile tile(target, problem, config);
  if (config.teams != 0 && (tile.waves != 8 || std::min(tile.fragments_m, tile.fragments_n) < 2))
    return "teams need 8 waves, each with a tile of at least 32x32";
  if (auto reason =
          portable::why_too_large(target, tile.shared_bytes, tile.registers, tile.waves, kWavesPerSimd))
    return reason;
  constexpr int kMostLoads = 62;
  if (config.stages * tile.step_loads > kMostLoads)
    return fmt::format("a wave can count at most {} loads in flight", kMostLoads);
  if (config.split_k > 1 && tile.count.most > static_cast<int64_t>(kScratchCounters))
    return fmt::format("split_k takes at most {} tiles", kScratchCounters);
  if (auto reason = why_bad_gating(problem)) return reason;
  return why_too_long(problem);
}

}  // namespace cdna_gemm

const FamilySpace<GemmProblem, CdnaGemmConfig> CdnaGemmFamily::space{
    .number = 3,
    .name = "cdna",
    .fields = cdna_gemm::kFields,
    .runs_on =
        [](const Target& target) {
          return target.features().matrix_unit == MatrixUnit::cdna3 || cdna_gemm::loads_directly(target);
        },
    .revision = [](const Target&) { return 2; },
    .why_not = cdna_gemm::why_not,
    .candidates = cdna_gemm::candidates,
    .gives_way = cdna_gemm::is_better_left_in_place,
    .estimate = cdna_gemm::estimate_cycles,
    .settlings = cdna_gemm::settlings};

}  // namespace tiletune
