#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schemas/config_field.hpp"

namespace tiletune::sweep {

// A config's values. They are matched with other configs' by name, or by position where they have none.
using ValuesOf = std::function<std::vector<ConfigField>(std::string_view perfconfig)>;

// The values of a user's config.
std::vector<ConfigField> users_values(std::string_view perfconfig);

// The configs of a space as points on a grid. Each field that varies is an axis, on which a config lies at
// the rank of its value.
class ConfigGrid {
 public:
  ConfigGrid(const std::vector<std::string>& space, const ValuesOf& values_of);

  // The sum of the distances along each axis. An axis has length 1, but one step counts at most 0.5. Another
  // 0.5 is added if only one of the two values is a power of two. Words and booleans have no order, so any
  // two are 0.5 apart.
  float distance(size_t from, size_t to) const;
  void distances(size_t from, std::span<float> to_all) const;

  // The configs that differ from this one in a single field: the nearest on each side of a number, and those
  // with any other word.
  std::vector<size_t> neighbours(size_t config) const;

  // How many of a config's fields are not powers of two.
  int odd_fields(size_t config) const { return odd_fields_[config]; }

  // The configs that share one value of a field with only two or three values. Such a field usually selects
  // an algorithm variant, and each variant has its own optimum.
  struct Branch {
    std::vector<bool> has;  // By config.
    size_t size = 0;
  };
  const std::vector<Branch>& branches() const { return branches_; }

 private:
  struct Axis {
    std::vector<double> numbers;  // Ascending. The categories have the ranks after these.
    size_t size = 0;              // Of numbers and categories.
    std::vector<uint32_t> ranks;  // Of each config.

    float step(size_t from_rank, size_t to_rank) const;
  };

  std::vector<Axis> axes_;
  std::vector<int> odd_fields_;
  std::vector<Branch> branches_;
};

}  // namespace tiletune::sweep
