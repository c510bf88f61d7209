#include "db/select/near_shapes.hpp"

#include <algorithm>

namespace tiletune {

NearShapes::NearShapes(Store& store, const Series& series, const std::vector<DataType>& types) {
  for (const DataType type : types) {
    for (const Winner& winner : store.winners(series, type)) {
      const Problem& problem = winner.parsed_problem;
      entries_.push_back({problem, coordinates_of(problem)});
    }
  }
}

std::vector<const Problem*> NearShapes::nearest(const Problem& problem, size_t most, double farthest) const {
  const DistanceFrom distance(problem);
  std::vector<std::pair<double, const Problem*>> ranked;
  ranked.reserve(entries_.size());
  for (const Entry& entry : entries_) ranked.emplace_back(distance.to(entry.coordinates), &entry.problem);
  std::erase_if(ranked, [&](const auto& each) { return each.first > farthest; });
  std::vector<const Problem*> problems(std::min(most, ranked.size()));
  std::ranges::partial_sort(ranked, ranked.begin() + std::ssize(problems));
  for (size_t index = 0; index < problems.size(); ++index) problems[index] = ranked[index].second;
  return problems;
}

}  // namespace tiletune
