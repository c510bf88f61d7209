#pragma once

#include <optional>
#include <vector>

#include "db/train/efficiency.hpp"
#include "schemas/similarity.hpp"

namespace tiletune {

// Fills in the efficiencies that were not measured: from the forest, or without one, from the nearest problem
// on which the config was timed. It refers to its arguments.
class Guesser {
 public:
  struct Cell {
    double efficiency = 0;
    bool is_guess = false;
  };

  Guesser(const EfficiencyMatrix& matrix, const Forest& forest, const InputNames& names,
          const std::vector<uint32_t>& candidates);

  // One for each candidate.
  std::vector<Cell> cells_of(const EfficiencyRow& row) const;

 private:
  std::vector<double> predicted(const EfficiencyRow& row, const std::vector<size_t>& unknown) const;
  std::vector<double> as_on_near_shapes(const EfficiencyRow& row, const std::vector<size_t>& unknown) const;

  const EfficiencyMatrix& matrix_;
  const Forest& forest_;
  const InputNames& names_;
  const std::vector<uint32_t>& candidates_;
  std::optional<Target> target_;
  std::vector<ConfigTraits> traits_;
  std::vector<Coordinates> coordinates_;  // Of each row, where there is no forest.
};

}  // namespace tiletune
