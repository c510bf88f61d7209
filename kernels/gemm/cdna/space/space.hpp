#pragma once

#include "kernels/gemm/cdna/family.hpp"
#include "kernels/gemm/tiled/space/tile_counts.hpp"

namespace tiletune::cdna_gemm {

inline constexpr int kLineBytes = 128;
inline constexpr int kFragmentRows = 16;
inline constexpr int64_t kLongestLine = int64_t{1} << 20;  // Elements.
// Kernels are compiled for two waves on a SIMD. That also keeps their sums out of the accumulation registers.
inline constexpr int kWavesPerSimd = 2;
inline constexpr int kRegisters = 512 / kWavesPerSimd;

// Whether loads go to shared memory without passing a register, as on CDNA4.
bool loads_directly(const Target& target);

// The most elements from one line of B to the next that the kernel's offsets can take.
int64_t longest_b_stride(const GemmProblem& problem);

// What a config comes to. Its fields must be in range.
struct Tile {
  Tile(const Target& target, const GemmProblem& problem, const CdnaGemmConfig& config);

  int waves;
  int slices;  // Of a step: 128 bytes of K each.
  int fragments_m;
  int fragments_n;
  int step_bytes;
  int step_loads = 0;  // Of one lane.
  int shared_stages;
  int shared_bytes;
  int registers = 0;  // An estimate; the compiler has the last word.
  tiled::TileCounts count;
};

std::optional<std::string> why_not(const Target& target, const GemmProblem& problem,
                                   const CdnaGemmConfig& config);
double estimate_cycles(const Target& target, const GemmProblem& problem, const CdnaGemmConfig& config);
std::vector<CdnaGemmConfig> candidates(const Target& target, const GemmProblem& problem);
std::vector<CdnaGemmConfig> settlings(const Target& target, const GemmProblem& problem,
                                      const CdnaGemmConfig& config);

}  // namespace tiletune::cdna_gemm
