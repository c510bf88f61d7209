#pragma once

#include <atomic>
#include <cmath>
#include <cstdint>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "schemas/problem.hpp"

// Finds the nearest problems of one operation, by the distance of schemas/similarity.hpp, without looking at
// all of them.
namespace tiletune {

struct Shape {
  explicit Shape(Problem own, size_t own_precedence = 0)
      : problem(std::move(own)), precedence(own_precedence) {}

  Problem problem;
  size_t precedence;  // Of equally near shapes the lowest comes first, and then the first by text.
  // The first version of the index that lacks it.
  mutable std::atomic<uint64_t> removed_in = UINT64_MAX;
};

class ShapeTree;

// One version of the index: a few k-d trees, which it shares with other versions. It never changes.
class ShapeIndex {
 public:
  // How a shape's attribute must compare with the problem's.
  enum class Bound { any, at_least, at_most, equal };

  // The nearest first. `bounds` is empty, or has one for each attribute.
  std::vector<const Shape*> nearest(const Attributes& attributes, size_t most, double farthest = HUGE_VAL,
                                    const std::vector<Bound>& bounds = {}) const;

 private:
  friend class ShapeIndexWriter;

  std::vector<std::shared_ptr<const ShapeTree>> trees_;  // The largest first.
  uint64_t version_ = 0;
};

// Makes one version after another. New shapes get a small tree, and trees of like size are joined, so that a
// shape's cost grows only with the logarithm of their number.
class ShapeIndexWriter {
 public:
  const Shape* find(const Problem& problem) const;
  // The problem must not be in the index.
  void add(std::shared_ptr<const Shape> shape, const Attributes& attributes);
  void remove(const Problem& problem);
  size_t rough_bytes() const;

  ShapeIndex next_version();

 private:
  void take_apart_last_tree();

  ShapeIndex latest_;
  std::unordered_map<std::string_view, const Shape*> by_text_;
  size_t removed_ = 0;                               // How many of the trees' shapes no longer count.
  Attributes model_;                                 // For their kinds and weights.
  std::vector<std::shared_ptr<const Shape>> loose_;  // Those that are in no tree yet.
  std::vector<double> loose_positions_;
};

}  // namespace tiletune
