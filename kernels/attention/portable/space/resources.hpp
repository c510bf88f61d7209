#pragma once

#include "kernels/attention/portable/family.hpp"
#include "kernels/space/portable_instruction.hpp"

namespace tiletune::portable {

// An instruction that one of attention's products can use. Its code in a perfconfig is 1000 * rows + depth,
// plus 100000 if it multiplies 8-bit floats as 16-bit ones; FMA's is 0.
struct CodedInstruction {
  int code = 0;
  Instruction instruction;
};

// Of one size, the usual one first.
std::vector<CodedInstruction> qk_instructions(const Target& target, DataType type, int size);
std::vector<CodedInstruction> pv_instructions(const Target& target, DataType value_type, int size);

enum class Queries { in_registers, in_shared_memory, in_chunks };

// What a config that applies comes to on a target.
struct AttentionResources {
  Instruction qk;
  Instruction pv;
  int qk_pack = 1;
  int pv_pack = 1;
  int threads = 0;
  int key_waves = 1;  // Waves that share rows, and share out the keys.
  int block_dv = 0;
  Queries queries = Queries::in_registers;
  int tile_depth = 0;  // Of Q's and K's tiles: the padded head dimension, or a chunk of it.
  int shared_bytes = 0;
  int partial_bytes = 0;  // A block's unfinished rows.
  int registers = 0;      // An estimate; the compiler has the last word.
};

struct AttentionGrid {
  int64_t packed = 1;  // Heads in a unit.
  int64_t units = 1;
  int64_t row_tiles = 1;
  int64_t column_tiles = 1;

  int64_t tiles() const { return row_tiles * column_tiles; }
};

AttentionResources attention_resources(const Target& target, const AttentionProblem& problem,
                                       const PortableAttentionConfig& config);
AttentionGrid attention_grid(const AttentionProblem& problem, const PortableAttentionConfig& config);
std::optional<std::string> why_not(const Target& target, const AttentionProblem& problem,
                                   const PortableAttentionConfig& config);
std::vector<PortableAttentionConfig> attention_candidates(const Target& target,
                                                          const AttentionProblem& problem);

}  // namespace tiletune::portable
