#include "db/select/learned/forest.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace tiletune {
namespace {

constexpr std::string_view kDigits = "0123456789abcdef";
constexpr size_t kTreeDigits = (Tree::kLeafCount - 1) * 6 + Tree::kLeafCount * 4;
constexpr uint8_t kNoDigit = 0xff;

constexpr auto kDigitValues = [] {
  std::array<uint8_t, 256> values{};
  values.fill(kNoDigit);
  for (size_t digit = 0; digit < kDigits.size(); ++digit)
    values[static_cast<uint8_t>(kDigits[digit])] = digit;
  return values;
}();

void append_hex(std::string& text, unsigned value, int digits) {
  while (digits-- > 0) text += kDigits[(value >> (4 * digits)) & 15];
}

}  // namespace

bool uses_features_from(const Forest& forest, size_t first) {
  return std::ranges::any_of(forest, [&](const Tree& tree) {
    return std::ranges::max(tree.splits, {}, &Tree::Split::feature).feature >= first;
  });
}

std::vector<int32_t> scores_of(const Forest& forest, std::span<const Features> rows) {
  // Walk several rows at once: the walks are independent, so the processor overlaps their loads.
  constexpr size_t kAbreast = 16;
  std::vector<int32_t> scores(rows.size());
  for (const Tree& tree : forest) {
    const Tree::Split* splits = tree.splits.data();
    for (size_t first = 0; first < rows.size(); first += kAbreast) {
      const size_t count = std::min(kAbreast, rows.size() - first);
      const auto* features = reinterpret_cast<const uint16_t*>(&rows[first]);
      uint32_t nodes[kAbreast] = {};
      for (int depth = 0; depth < Tree::kDepth; ++depth) {
        for (size_t row = 0; row < count; ++row) {
          const Tree::Split split = splits[nodes[row]];
          nodes[row] =
              2 * nodes[row] + 1 +
              static_cast<uint32_t>(features[row * kFeatureCount + split.feature] >= split.threshold);
        }
      }
      for (size_t row = 0; row < count; ++row)
        scores[first + row] += tree.leaves[nodes[row] - tree.splits.size()];
    }
  }
  return scores;
}

std::string tree_text(const Tree& tree) {
  std::string text;
  for (const Tree::Split& split : tree.splits)
    append_hex(text, unsigned{split.feature} << 16 | split.threshold, 6);
  for (const int16_t leaf : tree.leaves) append_hex(text, static_cast<uint16_t>(leaf), 4);
  return text;
}

Tree parse_tree(std::string_view text) {
  if (text.size() != kTreeDigits) throw InputError("a tree has the wrong length");
  const char* next = text.data();
  unsigned all_digits = 0;
  const auto read = [&](int digits) {
    unsigned value = 0;
    while (digits-- > 0) {
      const unsigned digit = kDigitValues[static_cast<uint8_t>(*next++)];
      all_digits |= digit;
      value = value << 4 | digit;
    }
    return static_cast<uint16_t>(value);
  };
  Tree tree;
  for (Tree::Split& split : tree.splits) {
    split.feature = read(2);
    split.threshold = read(4);
    if (split.feature >= kFeatureCount) throw InputError("a tree uses a feature that does not exist");
  }
  for (int16_t& leaf : tree.leaves) leaf = static_cast<int16_t>(read(4));
  if (all_digits == kNoDigit) throw InputError("a tree is not hexadecimal");
  return tree;
}

}  // namespace tiletune
