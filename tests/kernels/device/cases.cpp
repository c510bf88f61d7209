#include "tests/kernels/device/cases.hpp"

namespace tiletune::testing {

int64_t Dice::length(int64_t longest) {
  if (one_in(6)) return between(1, 16);
  if (one_in(3)) return 16 * between(1, std::max<int64_t>(1, longest / 16));
  return between(1, longest);
}

std::optional<std::string> draw_config(Family family, const Target& target, const Problem& problem,
                                       const Problem& donor, Dice& dice) {
  std::vector<std::string> configs = family_configs(family, target, donor);
  while (!configs.empty()) {
    std::swap(configs[dice.between(0, std::ssize(configs) - 1)], configs.back());
    if (!why_inapplicable(target, problem, configs.back())) return configs.back();
    configs.pop_back();
  }
  return std::nullopt;
}

MatrixLayout padded_layout(Padding padding, DataType type, int64_t rows, int64_t columns) {
  if (padding == Padding::none) return {.ld = columns, .batch_stride = rows * columns};
  if (padding == Padding::aligned) {
    const int64_t ld = round_up(columns + 1, 16 / size_of(type));
    return {.ld = ld, .batch_stride = (rows + 1) * ld};
  }
  const int64_t ld = (columns + 1) | 1;
  return {.ld = ld, .batch_stride = rows * ld + 3, .alignment = size_of(type)};
}

}  // namespace tiletune::testing
