#include "kernels/gemm_gemm/portable/space/resources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/runtime/launcher.hpp"

namespace tiletune {
namespace portable {
namespace {

using Config = PortableGemmGemmConfig;

constexpr auto kFields = std::to_array<Field<Config>>({
    {&Config::block_m, {"block_m", "rows of a block", FieldRole::tile_rows}},
    {&Config::block_n,
     {"block_n", "columns of the intermediate that are held at once", FieldRole::tile_columns}},
    {&Config::block_o, {"block_o", "output columns of a block"}},
    {&Config::block_k, {"block_k", "elements of K in one step of the first product", FieldRole::tile_depth}},
    {&Config::step_n, {"step_n", "elements of N in one step of the second product"}},
    {&Config::waves_m, {"waves_m", "waves along the rows", FieldRole::workers}},
    {&Config::waves_n, {"waves_n", "waves along the columns of each product", FieldRole::workers}},
    {&Config::first_instruction,
     {"first_instruction",
      "matrix instruction of the first product, as 1000 x rows + depth; 0 is plain FMA"}},
    {&Config::second_instruction, {"second_instruction", "matrix instruction of the second product"}},
    {&Config::stages, {"stages", "steps that are in flight at once", FieldRole::stages}},
    {&Config::split_n, {"split_n", "parts of N, added in a fixed order; 1 is off", FieldRole::split}},
});

std::optional<PairProduct> product_of(const Target& target, DataType type, int code, int step) {
  for (const int size : {16, 32, 0}) {
    for (const auto& [own_code, instruction] : pair_instructions(target, type, size)) {
      if (own_code != code) continue;
      int pack = 1;
      while (pack * instruction.lane_bytes() < 16 && 2 * pack * instruction.depth <= step) pack *= 2;
      return PairProduct{instruction, pack};
    }
  }
  return std::nullopt;
}

// One product's part of a config, and the names of its fields.
struct ProductFields {
  const char* order;
  int code;
  const char* columns_name;
  int columns;
  const char* step_name;
  int step;
};

std::optional<std::string> why_bad_product(const Target& target, DataType type, const Config& config,
                                           const ProductFields& fields) {
  const auto product = product_of(target, type, fields.code, fields.step);
  if (!product) {
    return fmt::format("{} has no {}_instruction {} for {}", target.arch, fields.order, fields.code,
                       to_string(type));
  }
  const Instruction& instruction = product->instruction;
  return why_out_of_range({
      {"block_m", config.block_m, config.waves_m * instruction.rows(), 512},
      {fields.columns_name, fields.columns, config.waves_n * instruction.columns(), 1024},
      {fields.step_name, fields.step, std::max({instruction.depth, 16 / size_of(type), 8}),
       instruction.size == 0 ? 32 : 256},
  });
}

int bytes_of(const PairProduct& product, int rows, int depth, bool source_along_depth) {
  const Instruction& instruction = product.instruction;
  return tile_bytes(instruction,
                    {rows, depth, source_along_depth, instruction.size == 0 ? kPadded : kSwizzled,
                     product.pack * instruction.lane_bytes()});
}

// For two slices of a wave's operands: compilers read one while they multiply another.
int operand_registers(const PairProduct& product, const Config& config, int columns) {
  const Instruction& instruction = product.instruction;
  const int operands =
      config.block_m / config.waves_m / instruction.rows() + columns / config.waves_n / instruction.columns();
  return 2 * operands * product.pack * instruction.lane_bytes() / 4;
}

Config universal(const Target& target, DataType type) {
  const int size = pair_instructions(target, type, 16).empty() ? 0 : 16;
  const auto [code, instruction] = pair_instructions(target, type, size).front();
  const int step = std::max(instruction.depth, size == 0 ? 16 : 32);
  return {.block_m = 32,
          .block_n = 128,
          .block_o = 128,
          .block_k = step,
          .step_n = step,
          .waves_m = 1,
          .waves_n = 4,
          .first_instruction = code,
          .second_instruction = code,
          .stages = 2,
          .split_n = 1};
}

}  // namespace

std::vector<CodedInstruction> pair_instructions(const Target& target, DataType type, int size) {
  std::vector<CodedInstruction> all = qk_instructions(target, type, size);
  // Attention's second product can also widen 8-bit floats that the chip has.
  for (const CodedInstruction& each : pv_instructions(target, type, size)) {
    if (std::ranges::count(all, each.code, &CodedInstruction::code) == 0 && !is_fp8(each.instruction.left))
      all.push_back(each);
  }
  return all;
}

PairResources pair_resources(const Target& target, const GemmGemmProblem& problem, const Config& config) {
  PairResources needs{product_of(target, problem.type, config.first_instruction, config.block_k).value(),
                      product_of(target, problem.type, config.second_instruction, config.step_n).value(),
                      config.waves_m * config.waves_n * target.wave_size};
  const int first_bytes = bytes_of(needs.first, config.block_m, config.block_k, !problem.trans_a) +
                          bytes_of(needs.first, config.block_n, config.block_k, problem.trans_b);
  const int second_bytes = bytes_of(needs.second, config.block_o, config.step_n, problem.trans_c);
  needs.shared_bytes = bytes_of(needs.second, config.block_m, config.block_n, true) +
                       config.stages * std::max(first_bytes, second_bytes);

  constexpr int kOtherRegisters = 32;
  const auto prefetched = [&](int bytes) {
    return has_async_copy(target) && !is_fp8(problem.type) ? 0 : bytes / 4 / needs.threads;
  };
  const int first = config.block_m * config.block_n / needs.threads +
                    operand_registers(needs.first, config, config.block_n) + prefetched(first_bytes);
  const int second = operand_registers(needs.second, config, config.block_o) + prefetched(second_bytes);
  needs.registers =
      config.block_m * config.block_o / needs.threads + std::max(first, second) + kOtherRegisters;
  return needs;
}

PairGrid pair_grid(const GemmGemmProblem& problem, const Config& config) {
  const int64_t tiles_m = ceil_div(problem.m, config.block_m);
  const int64_t part_columns = round_up(ceil_div(problem.n, config.split_n), config.block_n);
  return {tiles_m, tiles_m * ceil_div(problem.o, config.block_o), part_columns,
          ceil_div(problem.n, part_columns)};
}

std::optional<std::string> why_not(const Target& target, const GemmGemmProblem& problem,
                                   const Config& config) {
  for (const unsigned size : {config.block_m, config.block_n, config.block_o, config.block_k, config.step_n,
                              config.waves_m, config.waves_n}) {
    if (!std::has_single_bit(size)) return "the blocks, step_n and the waves must be powers of two";
  }
  if (int64_t{config.waves_m} * config.waves_n > 16) return "a block has at most 16 waves";
  if (config.step_n > config.block_n) return "step_n must be at most block_n";
  if (auto reason = why_out_of_range({{"stages", config.stages, has_async_copy(target) ? 2 : 1, 8},
                                      {"split_n", config.split_n, 1, 256}}))
    return reason;
  for (const ProductFields& fields :
       {ProductFields{"first", config.first_instruction, "block_n", config.block_n, "block_k",
                      config.block_k},
        {"second", config.second_instruction, "block_o", config.block_o, "step_n", config.step_n}}) {
    if (auto reason = why_bad_product(target, problem.type, config, fields)) return reason;
  }
  if (config.split_n > 1 &&
      pair_grid(problem, config).tiles > static_cast<int64_t>(kScratchCounters) / problem.g)
    return fmt::format("split_n takes at most {} tiles", kScratchCounters);
  const PairResources needs = pair_resources(target, problem, config);
  return why_too_large(target, needs.shared_bytes, needs.registers, config.waves_m * config.waves_n, 0);
}

}  // namespace portable

const FamilySpace<GemmGemmProblem, PortableGemmGemmConfig> PortableGemmGemmFamily::space{
    .number = 1,
    .name = "portable",
    .fields = portable::kFields,
    .runs_on = [](const Target& target) { return target.vendor != Vendor::cpu; },
    .revision = [](const Target&) { return 1; },
    .why_not = portable::why_not,
    .candidates = portable::pair_candidates,
    .universal = portable::universal};

}  // namespace tiletune
