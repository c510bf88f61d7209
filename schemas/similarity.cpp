#include "schemas/similarity.hpp"

#include <algorithm>
#include <cmath>

namespace tiletune {
namespace {

Attributes weighted_attributes(const Problem& problem) {
  Attributes attributes = attributes_of(problem);
  std::erase_if(attributes, [](const Attribute& each) { return each.weight == 0; });
  for (Attribute& each : attributes) {
    if (each.kind == Attribute::Kind::size) each.value = std::log2(std::max(each.value, 1.0));
  }
  return attributes;
}

template <class Wanted>
std::vector<double> values_where(const Attributes& attributes, Wanted is_wanted) {
  std::vector<double> values;
  for (const Attribute& each : attributes) {
    if (is_wanted(each)) values.push_back(each.value);
  }
  return values;
}

}  // namespace

Coordinates coordinates_of(const Problem& problem) {
  const Attributes attributes = weighted_attributes(problem);
  Coordinates coordinates(attributes.size());
  std::ranges::transform(attributes, coordinates.begin(), &Attribute::value);
  return coordinates;
}

DistanceFrom::DistanceFrom(const Problem& problem) : origin_(weighted_attributes(problem)) {}

double DistanceFrom::to(const Coordinates& other) const {
  double distance = 0;
  for (size_t index = 0; index < origin_.size(); ++index) {
    const Attribute& own = origin_[index];
    const double difference = std::abs(own.value - other.at(index));
    distance += own.weight * (own.kind == Attribute::Kind::label && difference > 0 ? 1 : difference);
  }
  return distance;
}

std::vector<double> layer_key(const Problem& problem) {
  return values_where(attributes_of(problem),
                      [](const Attribute& each) { return (each.traits & Attribute::kFixedByLayer) != 0; });
}

std::vector<double> compilation_key(const Problem& problem) {
  return values_where(attributes_of(problem), [](const Attribute& each) {
    return each.kind == Attribute::Kind::label || (each.traits & Attribute::kCompiledIn) != 0;
  });
}

}  // namespace tiletune
