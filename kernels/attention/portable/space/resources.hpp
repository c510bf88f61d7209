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

// What picks the second product's instructions. Under 16-bit queries, the weights keep 16 bits.
inline DataType pv_type(const AttentionProblem& problem) {
  return problem.kv_type ? problem.type : problem.value_type();
}

enum class Queries { in_registers, in_shared_memory, in_chunks };

// What a config that applies comes to on a target.
struct AttentionResources {
  Instruction qk;
  Instruction pv;
  int qk_pack = 1;
  int pv_pack = 1;
  int threads = 0;
  int key_waves = 1;         // Waves that share rows, and share out the keys.
  int column_waves = 1;      // Waves that share rows and keys, and share out the output's columns.
  bool shares_tile = false;  // The second product reads the values in the keys' tile.
  int block_dv = 0;
  Queries queries = Queries::in_registers;
  int tile_depth = 0;  // Of Q's and K's tiles: the padded head dimension, or a chunk of it.
  int shared_bytes = 0;
  int partial_bytes = 0;  // A block's unfinished rows.
  int registers = 0;      // An estimate; the compiler has the last word.
  int wave_rows = 0;
  int lane_scores = 0;
  int lane_outputs = 0;
};

// Of packed sequences, as if each had the mean length.
struct AttentionGrid {
  int64_t packed = 1;  // Heads in a unit.
  int64_t units = 1;
  int64_t row_tiles = 1;
  int64_t column_tiles = 1;

  int64_t tiles() const { return row_tiles * column_tiles; }
};

// Unless its keys are split, a long sequence keeps its block after the others have ended, for about two more
// rounds. That matters little where a sequence has many tiles, as its longest start first.
inline bool has_stragglers(const AttentionProblem& problem, int block_q) {
  return problem.packed && problem.g > 1 && problem.seq_q <= block_q;
}

AttentionResources attention_resources(const Target& target, const AttentionProblem& problem,
                                       const PortableAttentionConfig& config);
AttentionGrid attention_grid(const AttentionProblem& problem, const PortableAttentionConfig& config);
std::optional<std::string> why_not(const Target& target, const AttentionProblem& problem,
                                   const PortableAttentionConfig& config);
std::vector<PortableAttentionConfig> attention_candidates(const Target& target,
                                                          const AttentionProblem& problem);
std::vector<PortableAttentionConfig> attention_settlings(const Target& target,
                                                         const AttentionProblem& problem,
                                                         const PortableAttentionConfig& config);
TimeClues attention_clues(const Target& target, const AttentionProblem& problem,
                          const PortableAttentionConfig& config);

}  // namespace tiletune::portable
