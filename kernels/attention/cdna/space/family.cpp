#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/attention/cdna/space/space.hpp"
#include "kernels/runtime/launcher.hpp"
#include "kernels/space/portable_instruction.hpp"

namespace tiletune {
namespace cdna_attention {
namespace {

constexpr auto kFields = std::to_array<Field<CdnaAttentionConfig>>({
    {&CdnaAttentionConfig::block_q,
     {"block_q", "rows of a block: 16 or 32 to decode, or else 32 for each wave", FieldRole::tile_rows}},
    {&CdnaAttentionConfig::block_k, {"block_k", "keys in one step of a wave", FieldRole::tile_depth}},
    {&CdnaAttentionConfig::waves, {"waves", "waves of a block", FieldRole::workers}},
    {&CdnaAttentionConfig::stages,
     {"stages", "steps that are held at once: in registers to decode, or else 2 in shared memory",
      FieldRole::stages}},
    {&CdnaAttentionConfig::split_kv,
     or_automatic({"split_kv", "parts of the keys, merged by log-sum-exp; 1 is off, and 0 automatic",
                   FieldRole::split})},
    {&CdnaAttentionConfig::pack_heads,
     {"pack_heads", "1 puts query heads that share keys into one tile", FieldRole::packs_batches}},
});

bool is_cdna4(const Target& target) { return target.features().matrix_unit == MatrixUnit::cdna4; }

// The deepest MFMA that is no deeper than the product. CDNA4 keeps CDNA3's, at a lower rate.
int instruction_depth(const Target& target, DataType type, int size, int product_depth) {
  const int of_cdna3 = 512 / size / size_of(type);
  const int of_cdna4 = of_cdna3 * (is_fp8(type) ? 4 : 2);
  return is_cdna4(target) && of_cdna4 <= product_depth ? of_cdna4 : of_cdna3;
}

std::optional<std::string> why_bad_field(const CdnaAttentionConfig& config) {
  if (auto reason = portable::why_out_of_range({{"block_q", config.block_q, 16, 256},
                                                {"block_k", config.block_k, 16, kLongestStep},
                                                {"waves", config.waves, 1, 8},
                                                {"stages", config.stages, 2, 6},
                                                {"split_kv", config.split_kv, 1, 256},
                                                {"pack_heads", config.pack_heads, 0, 1}})) {
    return reason;
  }
  const auto is_power_of_two = [](unsigned size) { return std::has_single_bit(size); };
  if (!std::ranges::all_of(std::array{config.block_q, config.block_k, config.waves}, is_power_of_two))
    return "block_q, block_k and waves must be powers of two";
  if (config.block_q <= kMostDecodingRows) return std::nullopt;
  if (config.waves < 4 || config.block_q != 32 * config.waves || config.stages != 2)
    return "more than 32 rows take 2 stages, and 4 or 8 waves of 32 rows each";
  return std::nullopt;
}

// A step must fill an MFMA of the full rate, and in prefill give every thread a whole piece to copy.
int shortest_step(const Target& target, const AttentionProblem& problem, const CdnaAttentionConfig& config) {
  const int size = size_of(problem.type);
  if (config.block_q <= kMostDecodingRows) return is_cdna4(target) || size == 1 ? 32 : 16;
  const int piece = is_cdna4(target) ? 16 / size : 16;
  const int whole_pieces = piece * config.waves * target.wave_size / static_cast<int>(problem.dim_qk);
  return std::max(whole_pieces, is_cdna4(target) && size == 1 ? 64 : 32);
}

// In prefill, a wave copies its share of a step from one page. CDNA3 transposes 8-bit values 32 keys at a
// time.
int smallest_page(const Target& target, const AttentionProblem& problem, const CdnaAttentionConfig& config) {
  if (config.block_q <= kMostDecodingRows) return 0;
  return std::max(config.block_k / config.waves, !is_cdna4(target) && size_of(problem.type) == 1 ? 32 : 0);
}

}  // namespace

Tile::Tile(const Target& target, const AttentionProblem& problem, const CdnaAttentionConfig& config)
    : decodes(config.block_q <= kMostDecodingRows),
      instruction_size(decodes ? 16 : 32),
      packed(packed_heads(problem, config)),
      units(problem.g * (problem.heads_q / packed)),
      tiles(ceil_div(problem.seq_q * packed, config.block_q)),
      parts(config.split_kv) {
  const auto dim = static_cast<int>(problem.dim_qk);
  const int row_bytes = dim * size_of(problem.type);
  qk_depth = instruction_depth(target, problem.type, instruction_size, dim);
  pv_depth = instruction_depth(target, problem.type, instruction_size, config.block_k);
  step_bytes = 2 * config.block_k * row_bytes;
  part_bytes = config.block_q * (4 * dim + 16);
  constexpr int kMergedRows = 8;
  shared_bytes = decodes ? config.waves * kMergedRows * (4 * dim + 8) : config.stages * step_bytes;

  // A wave's outputs and queries, its scores, the steps that it holds, and what is left over.
  const int wave_rows = decodes ? config.block_q : instruction_size;
  const int of_rows = wave_rows * (dim + row_bytes / 4) / target.wave_size;
  const int scores = wave_rows * config.block_k / target.wave_size;
  const int of_step = step_bytes / 4 / target.wave_size;
  if (decodes) {
    registers = of_rows + scores + config.stages * of_step + config.block_k / 4 + config.block_q + 12;
  } else {
    registers = of_rows + 2 * scores + (is_cdna4(target) ? 0 : of_step / config.waves) + 46;
  }
  if (problem.is_paged()) registers += 2 * (decodes ? config.stages : 1) + 1;
  const bool two_fit = registers <= kSafeRegisters && 2 * shared_bytes <= target.shared_bytes;
  waves_per_simd = !decodes || config.waves > 4 || two_fit ? 2 : 1;
}

std::optional<std::string> why_not_problem(const Target& target, const AttentionProblem& problem) {
  if (size_of(problem.type) != 2 && problem.type != on_arch(DataType::fp8, target.arch) &&
      problem.type != on_arch(DataType::bf8, target.arch)) {
    return fmt::format("the cdna family has no attention of {} on {}", to_string(problem.type), target.arch);
  }
  if (problem.dim_qk != problem.dim_v || (problem.dim_qk != 64 && problem.dim_qk != 128))
    return "the cdna family takes head dimensions that are both 64 or both 128";
  if (problem.trans_q || !problem.trans_k || problem.trans_v || problem.trans_out)
    return "the cdna family needs each query, key, value and output to be contiguous";
  if (problem.with_scale || problem.with_bias)
    return "the cdna family takes no bias and no scale of each score";
  if (problem.with_mask) return "the cdna family takes no boolean mask";
  if (problem.kv_type) return "the cdna family needs keys and values of the queries' type";
  if (problem.shared_kv) return "the cdna family needs values that are apart from the keys";
  return std::nullopt;
}

std::optional<std::string> why_not(const Target& target, const AttentionProblem& problem,
                                   const CdnaAttentionConfig& config) {
  if (auto reason = why_not_problem(target, problem)) return reason;
  if (auto reason = why_bad_field(config)) return reason;
  if (const int least = shortest_step(target, problem, config); config.block_k < least)
    return fmt::format("block_k must be at least {}", least);
  if (const int least = smallest_page(target, problem, config);
      problem.is_paged() && problem.page_size < least)
    return fmt::format("it needs pages of at least {} keys", least);
  const Tile tile(target, problem, config);
  if (auto reason = portable::why_too_large(target, tile.shared_bytes, tile.registers, config.waves,
                                            tile.waves_per_simd))
    return reason;
  if (!tile.decodes && 8 / config.waves * tile.shared_bytes > target.shared_bytes)
    return "two blocks of 4 waves must fit in a CU's shared memory";
  if (tile.tiles > kMostBlocks / tile.parts / tile.units)
    return "the problem has too many tiles for one grid";
  if (config.split_kv > 1 && tile.units * tile.tiles > static_cast<int64_t>(kScratchCounters))
    return fmt::format("split_kv takes at most {} tiles", kScratchCounters);
  return std::nullopt;
}

}  // namespace cdna_attention

const FamilySpace<AttentionProblem, CdnaAttentionConfig> CdnaAttentionFamily::space{
    .number = 3,
    .name = "cdna",
    .fields = cdna_attention::kFields,
    .runs_on =
        [](const Target& target) {
          return target.features().matrix_unit == MatrixUnit::cdna3 || cdna_attention::is_cdna4(target);
        },
    .revision = [](const Target&) { return 1; },
    .why_not = cdna_attention::why_not,
    .candidates = cdna_attention::candidates,
    .settlings = cdna_attention::settlings};

}  // namespace tiletune
