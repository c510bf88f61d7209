#include "server/sweep/search/config_grid.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/text.hpp"

namespace tiletune::sweep {
namespace {

constexpr size_t kMostBranches = 3;

bool is_odd(double value) {
  int exponent = 0;
  return value >= 1 && value == std::floor(value) && std::frexp(value, &exponent) != 0.5;
}

// Numbers sort before categories.
using GridValue = std::variant<double, std::string>;

GridValue grid_value(const ConfigField& field) {
  if (const auto number = field.number()) return *number;
  return std::holds_alternative<bool>(field.value) ? lower_case(field.text()) : field.text();
}

// A config that lacks a named field is a category of its own. One with fewer unnamed fields than others has 0
// in the rest.
std::vector<std::vector<GridValue>> columns_of(const std::vector<std::string>& space,
                                               const ValuesOf& values_of) {
  std::vector<std::vector<GridValue>> columns;
  std::map<std::pair<std::string, size_t>, size_t> places;
  for (size_t config = 0; config < space.size(); ++config) {
    const std::vector<ConfigField> fields = values_of(space[config]);
    for (size_t index = 0; index < fields.size(); ++index) {
      const std::string& name = fields[index].name;
      const auto [place, is_new] = places.try_emplace({name, name.empty() ? index : 0}, columns.size());
      if (is_new) columns.emplace_back(space.size(), name.empty() ? GridValue(0.0) : GridValue(""));
      columns[place->second][config] = grid_value(fields[index]);
    }
  }
  return columns;
}

}  // namespace

std::vector<ConfigField> users_values(std::string_view perfconfig) { return user_config_fields(perfconfig); }

ConfigGrid::ConfigGrid(const std::vector<std::string>& space, const ValuesOf& values_of)
    : odd_fields_(space.size()) {
  for (const std::vector<GridValue>& column : columns_of(space, values_of)) {
    const std::set<GridValue> distinct(column.begin(), column.end());
    if (distinct.size() < 2) continue;
    const std::vector<GridValue> values(distinct.begin(), distinct.end());
    Axis axis{.size = values.size()};
    for (const GridValue& value : values) {
      if (const auto* number = std::get_if<double>(&value)) axis.numbers.push_back(*number);
    }
    for (size_t config = 0; config < column.size(); ++config) {
      const size_t rank = std::ranges::lower_bound(values, column[config]) - values.begin();
      axis.ranks.push_back(rank);
      odd_fields_[config] += rank < axis.numbers.size() && is_odd(axis.numbers[rank]) ? 1 : 0;
    }
    for (size_t rank = 0; axis.size <= kMostBranches && rank < axis.size; ++rank) {
      Branch& branch = branches_.emplace_back();
      for (const uint32_t own : axis.ranks) branch.has.push_back(own == rank);
      branch.size = std::ranges::count(axis.ranks, rank);
    }
    axes_.push_back(std::move(axis));
  }
}

float ConfigGrid::Axis::step(size_t from_rank, size_t to_rank) const {
  if (from_rank == to_rank) return 0;
  // Categories branch off the axis at its middle, as a power of two.
  const auto is_number = [&](size_t rank) { return rank < numbers.size(); };
  const auto place = [&](size_t rank) {
    return is_number(rank) ? static_cast<float>(rank) : (static_cast<float>(numbers.size()) - 1) / 2;
  };
  const auto has_odd_value = [&](size_t rank) { return is_number(rank) && is_odd(numbers[rank]); };
  const float along = std::abs(place(from_rank) - place(to_rank)) / (std::max<size_t>(numbers.size(), 3) - 1);
  return along + (has_odd_value(from_rank) == has_odd_value(to_rank) ? 0.F : 0.5F) +
         (is_number(from_rank) ? 0.F : 0.25F) + (is_number(to_rank) ? 0.F : 0.25F);
}

float ConfigGrid::distance(size_t from, size_t to) const {
  float sum = 0;
  for (const Axis& axis : axes_) sum += axis.step(axis.ranks[from], axis.ranks[to]);
  return sum;
}

std::vector<size_t> ConfigGrid::neighbours(size_t config) const {
  // For each axis, the other configs on the line along it, by rank.
  std::vector<std::map<size_t, size_t>> lines(axes_.size());
  for (size_t other = 0; other < odd_fields_.size(); ++other) {
    const auto differs = [&](const Axis& axis) { return axis.ranks[other] != axis.ranks[config]; };
    if (std::ranges::count_if(axes_, differs) != 1) continue;
    const auto axis = std::ranges::find_if(axes_, differs);
    lines[axis - axes_.begin()].emplace(axis->ranks[other], other);
  }
  std::vector<size_t> found;
  for (size_t index = 0; index < axes_.size(); ++index) {
    const auto above = lines[index].upper_bound(axes_[index].ranks[config]);
    for (auto place = lines[index].begin(); place != lines[index].end(); ++place) {
      if (place == above || std::next(place) == above || place->first >= axes_[index].numbers.size())
        found.push_back(place->second);
    }
  }
  return found;
}

void ConfigGrid::distances(size_t from, std::span<float> to_all) const {
  std::ranges::fill(to_all, 0.F);
  for (const Axis& axis : axes_) {
    std::vector<float> steps(axis.size);
    for (size_t rank = 0; rank < steps.size(); ++rank) steps[rank] = axis.step(axis.ranks[from], rank);
    for (size_t config = 0; config < to_all.size(); ++config) to_all[config] += steps[axis.ranks[config]];
  }
}

}  // namespace tiletune::sweep
