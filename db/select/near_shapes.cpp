#include "db/select/near_shapes.hpp"

#include <algorithm>

namespace tiletune {

NearShapes::NearShapes(Store& store, const Scope& scope)
    : series_(*scope.series.front()), types_(scope.types) {
  for (const DataType type : types_) {
    for (const Winner& winner : store.winners(series_, type)) add(winner.parsed_problem);
  }
}

void NearShapes::update(Store& store, const Additions& additions) {
  for (const ChangedProblem& changed : additions.problems) {
    const auto problem = problem_in_scope(changed, series_, types_);
    if (!problem) continue;
    store.winner(series_, *problem) ? add(*problem) : index_.remove(*problem);
  }
}

void NearShapes::add(const Problem& problem) {
  if (index_.find(problem) != nullptr) return;
  const size_t precedence = std::ranges::find(types_, input_type(problem)) - types_.begin();
  index_.add(std::make_shared<Shape>(problem, precedence), attributes_of(problem));
}

}  // namespace tiletune
