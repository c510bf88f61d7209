#pragma once

#include "kernels/attention/cdna/family.hpp"

namespace tiletune::cdna_attention {

// Blocks of up to this many rows run the decoding kernel.
inline constexpr int kMostDecodingRows = 32;
inline constexpr int kLongestStep = 128;
// With two waves on a SIMD, each has 256 registers. An estimate above this spills under some compilers.
inline constexpr int kSafeRegisters = 240;
// HIP counts a grid's threads in 32 bits. This also keeps a unit's rows within 2^30.
inline constexpr int64_t kMostBlocks = int64_t{1} << 22;

inline int64_t packed_heads(const AttentionProblem& problem, const CdnaAttentionConfig& config) {
  return config.pack_heads != 0 ? problem.heads_q / problem.heads_kv : 1;
}

// What a config, whose fields are in range, comes to on a target. Packed sequences count at their mean
// length.
struct Tile {
  Tile(const Target& target, const AttentionProblem& problem, const CdnaAttentionConfig& config);

  int64_t blocks() const { return units * tiles * parts; }

  bool decodes;
  int instruction_size;
  int qk_depth;
  int pv_depth;
  int step_bytes;  // Of keys and values.
  int shared_bytes;
  int part_bytes;  // A block's unfinished rows.
  int registers;   // An estimate; the compiler has the last word.
  int waves_per_simd;

  int64_t packed;  // Heads in a unit.
  int64_t units;
  int64_t tiles;  // Of a unit.
  int64_t parts;
};

std::optional<std::string> why_not_problem(const Target& target, const AttentionProblem& problem);
std::optional<std::string> why_not(const Target& target, const AttentionProblem& problem,
                                   const CdnaAttentionConfig& config);
std::vector<CdnaAttentionConfig> candidates(const Target& target, const AttentionProblem& problem);
std::vector<CdnaAttentionConfig> settlings(const Target& target, const AttentionProblem& problem,
                                           const CdnaAttentionConfig& config);

}  // namespace tiletune::cdna_attention
