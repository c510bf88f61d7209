#pragma once

#include <vector>

#include "schemas/problem.hpp"

// How alike the problems of one operation are, by their attributes.
namespace tiletune {

// The attributes that have a weight, with sizes as logarithms. Keep these to measure many distances.
using Coordinates = std::vector<double>;
Coordinates coordinates_of(const Problem& problem);

// Each size counts by its own ratio, so a skinny problem is far from a square one of equal work.
class DistanceFrom {
 public:
  explicit DistanceFrom(const Problem& problem);

  double to(const Coordinates& other) const;
  double to(const Problem& other) const { return to(coordinates_of(other)); }

 private:
  Attributes origin_;  // With their coordinates as values.
};

// Equal for problems that could be one layer of a model at different batch sizes.
std::vector<double> layer_key(const Problem& problem);

// Equal for problems that differ only in run-time sizes, and so mostly share their compiled kernels.
std::vector<double> compilation_key(const Problem& problem);

}  // namespace tiletune
