#pragma once

#include <string>
#include <vector>

#include "db/store/store.hpp"
#include "schemas/similarity.hpp"

namespace tiletune {

// Prediction without training: finds the tuned problems whose shape is closest to a given one.
class NearShapes {
 public:
  NearShapes(Store& store, const Series& series, const std::vector<DataType>& types);

  // The nearest first. Doubling one output dimension is a distance of 1.
  std::vector<const Problem*> nearest(const Problem& problem, size_t most, double farthest) const;

 private:
  struct Entry {
    Problem problem;
    Coordinates coordinates;
  };
  std::vector<Entry> entries_;
};

}  // namespace tiletune
