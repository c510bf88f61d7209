#pragma once

#include <array>

namespace tiletune {

// The figures behind a family's estimate of a config's time, from which a ranking model learns where that
// estimate errs. Stored models know them by position, so a new one goes last. None is negative.
struct TimeClues {
  // The whole time and then parts of it, all in one unit of the family's choice.
  std::array<double, 9> times{};
  std::array<double, 23> counts{};
};

template <class... Numbers>
std::array<double, 23> clue_counts(Numbers... numbers) {
  return {static_cast<double>(numbers)...};
}

}  // namespace tiletune
