#pragma once

#include <span>
#include <string>
#include <vector>

#include "schemas/config_field.hpp"
#include "schemas/problem.hpp"

namespace tiletune {

// Which flags and fields a model's features stand for, where their positions cannot say. It has only those
// that vary in the model's measurements, and the sizes that such fields tile.
struct InputNames {
  std::vector<std::string> keys;     // Of named problems.
  std::vector<std::string> sizes;    // The keys that have a size in some problem.
  std::vector<std::string> fields;   // Of configs, as `name_or_position` gives them.
  std::vector<std::string> extents;  // The fields that may say how much of a size one block takes.
  // The first of the `sizes`, each of which is cut into tiles by the extent at the same index.
  std::vector<std::string> tiled;
};

// It is empty for a built-in operation whose configs are all the same fields of whole numbers.
InputNames input_names(std::span<const Problem> problems, std::span<const std::vector<ConfigField>> configs);

}  // namespace tiletune
