#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "kernels/space/target.hpp"

namespace tiletune {

// The sums that a CPU kernel keeps in registers. A vector is as wide as the processor's widest.
struct RegisterTile {
  int rows;
  int vectors;

  auto operator<=>(const RegisterTile&) const = default;
};

// The first five fit 16 registers, as AVX2 has, and the rest 32.
inline constexpr auto kRegisterTiles =
    std::to_array<RegisterTile>({{6, 2}, {4, 3}, {4, 2}, {2, 4}, {1, 4}, {6, 4}, {8, 3}, {8, 2}});

inline constexpr int kWidestVector = 16;

// Sums of this many i8 products are still exact in f32.
inline constexpr int kDeepestCpuBlock = 1024;

constexpr bool is_register_tile(RegisterTile tile) {
  return std::ranges::find(kRegisterTiles, tile) != kRegisterTiles.end();
}

// Attention's configs name a tile by one number: 62 is 6 rows of 2 vectors.
constexpr int code_of(RegisterTile tile) { return 10 * tile.rows + tile.vectors; }
constexpr RegisterTile tile_of(int code) { return {code / 10, code % 10}; }

// Blocks larger than the first that covers the length would all do the same.
inline std::vector<int> useful_blocks(std::initializer_list<int> blocks, int64_t length) {
  std::vector<int> kept;
  for (const int block : blocks) {
    kept.push_back(block);
    if (block >= length) break;
  }
  return kept;
}

constexpr bool suits(RegisterTile tile, int64_t rows) {
  return tile.rows <= 2 ? rows <= 4 && tile.rows <= rows : rows > 1;
}

// The time of a multiply-add, at 1 for the processor's peak. A guess, which only orders the candidates.
inline double relative_cost(RegisterTile tile, int64_t rows) {
  const double padding = static_cast<double>(round_up(rows, tile.rows)) / static_cast<double>(rows);
  // A tile that needs 32 registers is ruinous without them, so it is for measurement to find.
  const double spill_risk = tile.rows * tile.vectors > 12 ? 0.05 : 0;
  return padding + spill_risk + 0.2 * (1.0 / tile.rows + 1.0 / tile.vectors);
}

}  // namespace tiletune
