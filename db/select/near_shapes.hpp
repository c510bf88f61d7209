#pragma once

#include <string>
#include <vector>

#include "db/store/store.hpp"
#include "schemas/similarity.hpp"

namespace tiletune {

// Prediction without training: the problems with winners, searchable by likeness of shape.
class NearShapes {
 public:
  NearShapes(Store& store, const Series& series, const std::vector<DataType>& types);

  // The nearest first. A distance of 1 is that of doubling an output dimension.
  std::vector<const Problem*> nearest(const Problem& problem, size_t most, double farthest) const;

 private:
  struct Entry {
    Problem problem;
    Coordinates coordinates;
  };
  std::vector<Entry> entries_;
};

}  // namespace tiletune
