#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "db/select/learned/features.hpp"

namespace tiletune {

// A complete binary tree in breadth-first order, so that walking it takes no branches. All of it
// is integers, which makes a score the same on every machine.
struct Tree {
  static constexpr int kDepth = 6;
  static constexpr size_t kLeafCount = 1 << kDepth;

  struct Split {
    uint16_t feature = 0;
    uint16_t threshold = 0;  // A value >= threshold goes right.
  };

  std::array<Split, kLeafCount - 1> splits{};
  std::array<int16_t, kLeafCount> leaves{};
};

// Boosted trees. The sum of their leaves, divided by kScoreUnit, predicts the cube of a config's efficiency.
using Forest = std::vector<Tree>;
inline constexpr double kScoreUnit = 32767;

bool uses_features_from(const Forest& forest, size_t first);

std::vector<int32_t> scores_of(const Forest& forest, std::span<const Features> rows);

// A tree as hexadecimal text. parse_tree throws InputError.
std::string tree_text(const Tree& tree);
Tree parse_tree(std::string_view text);

}  // namespace tiletune
