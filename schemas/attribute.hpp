#pragma once

#include <string_view>
#include <vector>

namespace tiletune {

// One fact about a problem. The distance between problems, the ranker's inputs and the folds of
// cross-validation all follow from a problem's attributes, so a new flag is named only there.
struct Attribute {
  enum class Kind {
    size,   // Compared by ratio.
    label,  // Equal or not.
  };

  enum Trait : unsigned {
    // A model's layer fixes it, whatever the batch. Cross-validation keeps a layer's problems in one fold.
    kFixedByLayer = 1,
    // A size that kernels are compiled for, as they are for every label. Other sizes are arguments.
    kCompiledIn = 2,
    // The ranker needs no input for it, because `Work` or another attribute says the same.
    kNotRanked = 4,
    // A label that says which sizes the problem has. Where it differs, sizes mean different things.
    kNamesSizes = 8,
  };

  std::string_view name;
  Kind kind = Kind::size;
  double value = 0;
  // The distance that doubling a size adds, or changing a label. Doubling an output dimension adds 1.
  double weight = 0;
  unsigned traits = 0;
};

// Every problem of an operation has the same attributes in the same order. Stored rankers know them by
// position, so a new one goes last, and is 0 for the problems that existed before it.
using Attributes = std::vector<Attribute>;

template <class Number>
Attribute size_attribute(std::string_view name, Number value, double weight, unsigned traits = 0) {
  return {name, Attribute::Kind::size, static_cast<double>(value), weight, traits};
}

template <class Value>
Attribute label_attribute(std::string_view name, Value value, double weight, unsigned traits = 0) {
  return {name, Attribute::Kind::label, static_cast<double>(value), weight, traits};
}

// The value of a label that is a text: 0 for an empty one, and otherwise a hash that never changes.
double label_of(std::string_view text);

}  // namespace tiletune
