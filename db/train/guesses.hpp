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

  Guesser(const EfficiencyMatrix& matrix, const Forest& forest, const InputNames& names);

  // One for each candidate. Without a forest, each must have a result of its own on some problem.
  std::vector<Cell> cells_of(const EfficiencyRow& row, std::span<const std::string> candidates);

 private:
  std::vector<double> predicted(const EfficiencyRow& row, const std::vector<std::string>& unknown);
  std::vector<double> as_on_near_shapes(const EfficiencyRow& row,
                                        const std::vector<std::string>& unknown) const;
  const ConfigTraits& traits(const std::string& perfconfig);

  const EfficiencyMatrix& matrix_;
  const Forest& forest_;
  const InputNames& names_;
  ConfigIndex index_;
  std::optional<Target> target_;
  std::unordered_map<std::string, ConfigTraits> traits_;
  std::vector<Coordinates> coordinates_;  // Of each row, where there is no forest.
};

}  // namespace tiletune
