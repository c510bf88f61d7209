#include "kernels/attention/portable/space/resources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/attention/portable/family.hpp"
#include "kernels/runtime/launcher.hpp"

namespace tiletune {
namespace portable {
namespace {

// Apart, so that a change to one vendor's code leaves the other's times fresh.
constexpr int kAmdRevision = 3;
constexpr int kNvidiaRevision = 2;

constexpr auto kFields = std::to_array<Field<PortableAttentionConfig>>({
    {&PortableAttentionConfig::block_q, {"block_q", "queries of a block", FieldRole::tile_rows}},
    {&PortableAttentionConfig::block_k, {"block_k", "keys in one step", FieldRole::tile_depth}},
    {&PortableAttentionConfig::block_dv,
     {"block_dv", "output columns of a block; 0 is all", FieldRole::tile_columns}},
    {&PortableAttentionConfig::waves, {"waves", "waves of a block", FieldRole::workers}},
    {&PortableAttentionConfig::qk_instruction,
     {"qk_instruction", "matrix instruction of the first product, as 1000 x rows + depth; 0 is plain FMA"}},
    {&PortableAttentionConfig::pv_instruction,
     {"pv_instruction", "matrix instruction of the second product"}},
    {&PortableAttentionConfig::stages, {"stages", "key steps that are in flight at once", FieldRole::stages}},
    {&PortableAttentionConfig::split_kv,
     or_automatic({"split_kv", "parts of the keys, merged by log-sum-exp; 1 is off, and 0 automatic",
                   FieldRole::split})},
    {&PortableAttentionConfig::pack_heads,
     {"pack_heads", "1 puts query heads that share keys into one tile", FieldRole::packs_batches}},
    {&PortableAttentionConfig::waves_per_eu, {"waves_per_eu", "occupancy to compile for; 0 is no hint"}},
});

constexpr int kWidenedCode = 100'000;
constexpr int kRowsCode = 1000;

int size_in(int code) { return code % kWidenedCode / kRowsCode; }

void add_coded(std::vector<CodedInstruction>& all, const std::vector<Instruction>& instructions,
               DataType type) {
  for (const Instruction& each : instructions) {
    const int code =
        each.size == 0 ? 0 : (each.right != type ? kWidenedCode : 0) + each.size * kRowsCode + each.depth;
    if (std::ranges::count(all, code, &CodedInstruction::code) == 0) all.push_back({code, each});
  }
}

std::optional<Instruction> find(const std::vector<CodedInstruction>& all, int code) {
  const auto found = std::ranges::find(all, code, &CodedInstruction::code);
  return found == all.end() ? std::nullopt : std::optional(found->instruction);
}

std::optional<Instruction> qk_of(const Target& target, const AttentionProblem& problem,
                                 const PortableAttentionConfig& config) {
  return find(qk_instructions(target, problem.type, size_in(config.qk_instruction)), config.qk_instruction);
}

// Only one of the first product's size finds the weights in its own lanes.
std::optional<Instruction> pv_of(const Target& target, const AttentionProblem& problem,
                                 const PortableAttentionConfig& config) {
  return find(pv_instructions(target, pv_type(problem), size_in(config.qk_instruction)),
              config.pv_instruction);
}

int shortest_wave_step(const AttentionResources& needs) {
  return std::max(needs.qk.columns(), needs.pv.depth * needs.pv_pack);
}

// Waves that have no rows of their own share out the keys. Latent attention's long rows leave room for few
// keys and overfill a lane, so there they share out the columns as far as either requires.
void deal_waves(AttentionResources& needs, const Target& target, const AttentionProblem& problem,
                const PortableAttentionConfig& config) {
  constexpr int kMostOutputs = 128;
  needs.key_waves = std::max(config.waves * needs.qk.rows() / config.block_q, 1);
  needs.wave_rows = config.block_q * needs.key_waves / config.waves;
  needs.lane_outputs = config.block_q * needs.block_dv * needs.key_waves / needs.threads;
  while (problem.shared_kv && needs.key_waves > 1 &&
         needs.block_dv % (2 * needs.column_waves * needs.pv.columns()) == 0 &&
         (needs.lane_outputs > kMostOutputs || needs.key_waves * shortest_wave_step(needs) > config.block_k ||
          needs.key_waves * needs.partial_bytes > target.shared_bytes)) {
    needs.key_waves /= 2;
    needs.column_waves *= 2;
    needs.lane_outputs /= 2;
  }
  needs.lane_scores = config.block_q * config.block_k * needs.column_waves / needs.threads;
}

int query_registers(const AttentionResources& needs) {
  const int row_steps = needs.wave_rows / needs.qk.rows();
  return row_steps * needs.tile_depth / needs.qk.depth * needs.qk.lane_bytes() / 4;
}

// Fills in the shared memory and registers, given where the queries stay.
void weigh(AttentionResources& needs, const Target& target, const AttentionProblem& problem,
           const PortableAttentionConfig& config) {
  const int layout = needs.qk.size == 0 ? kPadded : kSwizzled;
  const int q_bytes = tile_bytes(needs.qk, {config.block_q, needs.tile_depth, true, layout});
  const int k_bytes = tile_bytes(needs.qk, {config.block_k, needs.tile_depth, problem.trans_k, layout});
  const int v_bytes = tile_bytes(needs.pv, {needs.block_dv, config.block_k, problem.trans_v, layout});
  const int ring_bytes = config.stages * (k_bytes + (needs.shares_tile ? 0 : v_bytes));
  const bool held = needs.queries == Queries::in_registers;
  needs.shared_bytes = std::max(held ? std::max(ring_bytes, q_bytes) : ring_bytes + q_bytes,
                                needs.key_waves > 1 ? needs.key_waves * needs.partial_bytes : 0);

  constexpr int kOtherRegisters = 32;
  const bool widens = needs.pv.right != problem.value_type();
  const int prefetched =
      has_async_copy(target) && !widens ? 0 : std::min(std::max(k_bytes, v_bytes) / 4 / needs.threads, 32);
  needs.registers = needs.lane_outputs + needs.lane_scores + prefetched +
                    (held ? query_registers(needs) : 0) + kOtherRegisters;
}

void place_queries(AttentionResources& needs, const Target& target, const AttentionProblem& problem,
                   const PortableAttentionConfig& config) {
  constexpr int kMostQueryRegisters = 64;
  constexpr int kHeadroom = 48;
  const auto fits = [&](Queries place) {
    needs.queries = place;
    weigh(needs, target, problem, config);
    return needs.shared_bytes <= target.shared_bytes;
  };
  const auto leaves = [&](int registers) {
    return needs.registers + registers <= register_budget(target, config.waves, config.waves_per_eu);
  };
  if (needs.qk.size != 0 && query_registers(needs) <= kMostQueryRegisters && fits(Queries::in_registers) &&
      leaves(kHeadroom)) {
    // RDNA3's operands take twice the registers, so there the queries would crowd out output columns.
    const bool crowds = needs.qk.unit == MatrixUnit::rdna3 && !leaves(kHeadroom + kMostQueryRegisters);
    if (crowds && !fits(Queries::in_shared_memory)) fits(Queries::in_registers);
    return;
  }
  if (fits(Queries::in_shared_memory) || config.stages > 1) return;
  for (const int chunk : {128, 64, 32, 16}) {
    if (chunk >= needs.tile_depth || chunk < needs.qk.depth * needs.qk_pack) continue;
    needs.tile_depth = chunk;
    if (fits(Queries::in_chunks)) return;
  }
}

std::optional<std::string> why_bad_field(const PortableAttentionConfig& config) {
  return why_out_of_range({
      {"block_q", config.block_q, 16, 512},
      {"block_k", config.block_k, 16, 512},
      {"block_dv", config.block_dv, 0, 512},
      {"waves", config.waves, 1, 16},
      {"stages", config.stages, 1, 4},
      {"split_kv", config.split_kv, 1, 256},
      {"pack_heads", config.pack_heads, 0, 1},
      {"waves_per_eu", config.waves_per_eu, 0, 8},
  });
}

std::optional<std::string> why_not_fitting(const Target& target, const AttentionProblem& problem,
                                           const PortableAttentionConfig& config) {
  const AttentionResources needs = attention_resources(target, problem, config);
  const int key_step = needs.key_waves * shortest_wave_step(needs);
  if (config.block_k % key_step != 0) return fmt::format("block_k must be a multiple of {}", key_step);
  if (auto reason =
          why_too_large(target, needs.shared_bytes, needs.registers, config.waves, config.waves_per_eu))
    return reason;
  const AttentionGrid grid = attention_grid(problem, config);
  if (config.pack_heads != 0 && grid.packed * problem.seq_q > int64_t{1} << 30)
    return "pack_heads takes at most 2^30 rows";
  if (config.split_kv > 1 && grid.tiles() > static_cast<int64_t>(kScratchCounters) / grid.units) {
    return fmt::format("split_kv takes at most {} tiles", kScratchCounters);
  }
  return std::nullopt;
}

PortableAttentionConfig universal(const Target& target, DataType type) {
  const DataType values = AttentionProblem{.type = type}.value_type();
  const int size = qk_instructions(target, type, 16).empty() ? 0 : 16;
  // The shallowest instructions fit the smallest tiles.
  return {.block_q = size == 0 ? 128 : 64,
          .block_k = 32,
          .block_dv = 64,
          .waves = 4,
          .qk_instruction = qk_instructions(target, type, size).back().code,
          .pv_instruction = pv_instructions(target, values, size).back().code,
          .stages = 1,
          .split_kv = 1};
}

}  // namespace

std::vector<CodedInstruction> qk_instructions(const Target& target, DataType type, int size) {
  std::vector<CodedInstruction> all;
  add_coded(all, instructions_for(target, size, type, type), type);
  return all;
}

std::vector<CodedInstruction> pv_instructions(const Target& target, DataType value_type, int size) {
  if (!is_fp8(value_type)) return qk_instructions(target, value_type, size);
  std::vector<CodedInstruction> all;
  // mma.sync's 8-bit operands do not lie as its sums do.
  if (target.vendor == Vendor::amd) {
    const DataType weights = value_type >= DataType::e4m3fnuz ? DataType::e4m3fnuz : DataType::e4m3;
    add_coded(all, instructions_for(target, size, weights, value_type), value_type);
  }
  add_coded(all, instructions_for(target, size, widened_fp8(target), widened_fp8(target)), value_type);
  return all;
}

AttentionResources attention_resources(const Target& target, const AttentionProblem& problem,
                                       const PortableAttentionConfig& config) {
  AttentionResources needs{.qk = qk_of(target, problem, config).value(),
                           .pv = pv_of(target, problem, config).value()};
  needs.threads = config.waves * target.wave_size;
  const auto columns = static_cast<int>(round_up(problem.dim_v, needs.pv.columns()));
  needs.block_dv = config.block_dv == 0 ? columns : std::min(config.block_dv, columns);
  needs.partial_bytes = 4 * config.block_q * (needs.block_dv + 4);
  needs.tile_depth =
      static_cast<int>(round_up(problem.dim_qk, std::max({needs.qk.depth, 16 / size_of(problem.type), 8})));
  // The widest reads that need no more padding, and for the values at least a run of keys.
  while (needs.qk_pack * needs.qk.lane_bytes() < 16 &&
         needs.tile_depth % (2 * needs.qk_pack * needs.qk.depth) == 0)
    needs.qk_pack *= 2;
  needs.pv_pack = std::max(needs.pv.run() * size_of(needs.pv.left) / needs.pv.lane_bytes(), 1);
  // Only ldmatrix reads one tile both ways. A single stage could not be refilled while it is read.
  needs.shares_tile = problem.shared_kv && needs.qk.unit == MatrixUnit::mma_sync &&
                      size_of(problem.type) == 2 && needs.block_dv == columns && config.stages > 1;
  deal_waves(needs, target, problem, config);
  place_queries(needs, target, problem, config);
  return needs;
}

AttentionGrid attention_grid(const AttentionProblem& problem, const PortableAttentionConfig& config) {
  const int64_t packed = config.pack_heads != 0 ? problem.heads_q / problem.heads_kv : 1;
  return {.packed = packed,
          .units = problem.g * (problem.heads_q / packed),
          .row_tiles = ceil_div(problem.seq_q * packed, config.block_q),
          .column_tiles = config.block_dv == 0 ? 1 : ceil_div(problem.dim_v, config.block_dv)};
}

std::optional<std::string> why_not(const Target& target, const AttentionProblem& problem,
                                   const PortableAttentionConfig& config) {
  if (auto reason = why_bad_field(config)) return reason;
  const auto qk = qk_of(target, problem, config);
  if (!qk)
    return fmt::format("{} has no qk_instruction {} for {}", target.arch, config.qk_instruction,
                       to_string(problem.type));
  if (!pv_of(target, problem, config)) {
    return fmt::format("{} has no pv_instruction {} for {} after qk_instruction {}", target.arch,
                       config.pv_instruction, to_string(pv_type(problem)), config.qk_instruction);
  }
  for (const unsigned size : {config.block_q, config.block_k, config.waves}) {
    if (!std::has_single_bit(size)) return "block_q, block_k and waves must be powers of two";
  }
  if (config.block_q < qk->rows() || config.block_dv % qk->columns() != 0) {
    return fmt::format("block_q must be at least {}, and block_dv a multiple of {}", qk->rows(),
                       qk->columns());
  }
  return why_not_fitting(target, problem, config);
}

}  // namespace portable

const FamilySpace<AttentionProblem, PortableAttentionConfig> PortableAttentionFamily::space{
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
    .candidates = portable::attention_candidates,
    .universal = portable::universal,
    .clues = portable::attention_clues,
    .settlings = portable::attention_settlings};

}  // namespace tiletune
