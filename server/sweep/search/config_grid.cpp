#include "server/sweep/search/config_grid.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tiletune::sweep {
namespace {

constexpr size_t kMostBranches = 3;

bool is_odd(int64_t value) { return value > 0 && !std::has_single_bit(static_cast<uint64_t>(value)); }

// A config with fewer fields than others has 0 in the rest.
std::vector<std::vector<int64_t>> columns_of(const std::vector<std::string>& space,
                                             const ValuesOf& values_of) {
  std::vector<std::vector<int64_t>> columns;
  for (size_t config = 0; config < space.size(); ++config) {
    const std::vector<int64_t> values = values_of(space[config]);
    while (columns.size() < values.size()) columns.emplace_back(space.size());
    for (size_t field = 0; field < values.size(); ++field) columns[field][config] = values[field];
  }
  return columns;
}

}  // namespace

ConfigGrid::ConfigGrid(const std::vector<std::string>& space, const ValuesOf& values_of)
    : odd_fields_(space.size()) {
  for (const std::vector<int64_t>& column : columns_of(space, values_of)) {
    Axis axis{column};
    std::ranges::sort(axis.values);
    axis.values.erase(std::unique(axis.values.begin(), axis.values.end()), axis.values.end());
    if (axis.values.size() < 2) continue;
    for (size_t config = 0; config < column.size(); ++config) {
      axis.ranks.push_back(std::ranges::lower_bound(axis.values, column[config]) - axis.values.begin());
      odd_fields_[config] += is_odd(column[config]) ? 1 : 0;
    }
    for (size_t rank = 0; axis.values.size() <= kMostBranches && rank < axis.values.size(); ++rank) {
      Branch& branch = branches_.emplace_back();
      for (const uint32_t own : axis.ranks) branch.has.push_back(own == rank);
      branch.size = std::ranges::count(axis.ranks, rank);
    }
    axes_.push_back(std::move(axis));
  }
}

float ConfigGrid::Axis::step(size_t from_rank, size_t to_rank) const {
  const float apart = std::abs(static_cast<float>(from_rank) - static_cast<float>(to_rank));
  return apart / std::max<size_t>(values.size() - 1, 2) +
         (is_odd(values[from_rank]) == is_odd(values[to_rank]) ? 0.F : 0.5F);
}

float ConfigGrid::distance(size_t from, size_t to) const {
  float sum = 0;
  for (const Axis& axis : axes_) sum += axis.step(axis.ranks[from], axis.ranks[to]);
  return sum;
}

void ConfigGrid::distances(size_t from, std::span<float> to_all) const {
  std::ranges::fill(to_all, 0.F);
  for (const Axis& axis : axes_) {
    std::vector<float> steps(axis.values.size());
    for (size_t rank = 0; rank < steps.size(); ++rank) steps[rank] = axis.step(axis.ranks[from], rank);
    for (size_t config = 0; config < to_all.size(); ++config) to_all[config] += steps[axis.ranks[config]];
  }
}

}  // namespace tiletune::sweep
