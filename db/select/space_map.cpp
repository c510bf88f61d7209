#include "db/select/space_map.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "db/store/presence.hpp"
#include "schemas/perfconfig.hpp"

namespace tiletune {
namespace {

bool names_sizes(const Attribute& attribute) { return (attribute.traits & Attribute::kNamesSizes) != 0; }

double size_names_of(const Attributes& attributes) {
  const auto found = std::ranges::find_if(attributes, names_sizes);
  return found != attributes.end() ? found->value : 0;
}

// A side of a problem: those with a size that is at least its own (direction 1), or at most (-1). Without an
// attribute, all sizes that have a weight must be.
struct Side {
  std::optional<size_t> attribute;
  double direction = 1;

  std::vector<ShapeIndex::Bound> bounds(const Attributes& own, bool with_same_labels) const {
    using enum ShapeIndex::Bound;
    std::vector<ShapeIndex::Bound> all(own.size(), any);
    for (size_t index = 0; index < own.size(); ++index) {
      if (own[index].kind == Attribute::Kind::label) {
        all[index] = with_same_labels || names_sizes(own[index]) ? equal : any;
      } else if (attribute ? attribute == index : own[index].weight > 0) {
        all[index] = direction > 0 ? at_least : at_most;
      }
    }
    return all;
  }
};

std::vector<Side> sides_of(const Attributes& attributes) {
  std::vector<Side> sides;
  for (const double direction : {1, -1}) {
    sides.push_back({std::nullopt, direction});
    for (size_t index = 0; index < attributes.size(); ++index) {
      if (attributes[index].kind == Attribute::Kind::size) sides.push_back({index, direction});
    }
  }
  return sides;
}

}  // namespace

bool SpaceExtents::narrows(Store& store, double size_names, size_t attribute, double direction) const {
  // Clients can make up any number of names, so those that no problem has are not remembered.
  if (std::ranges::none_of(ranges_, [&](const auto& each) { return each.first.second == size_names; }))
    return false;
  const std::lock_guard lock(mutex_);
  const std::tuple side(size_names, attribute, direction);
  if (!narrows_.contains(side))
    narrows_.emplace(side, find_narrowing(store, size_names, attribute, direction));
  return narrows_.at(side);
}

bool SpaceExtents::find_narrowing(Store& store, double size_names, size_t attribute, double direction) const {
  struct Extent {
    const SpaceIds* spaces;
    double least;
    double most;
    std::vector<int64_t> members;  // Read when first needed.
  };
  std::vector<Extent> extents;
  for (const auto& [group, ranges] : ranges_) {
    const auto& [spaces, names] = group;
    const double one_end = direction * ranges[attribute].least;
    const double other_end = direction * ranges[attribute].most;
    if (!spaces.empty() && names == size_names)
      extents.push_back({&spaces, std::min(one_end, other_end), std::max(one_end, other_end)});
  }
  if (extents.size() < 2) return false;
  const auto members = [&](Extent& space) -> const std::vector<int64_t>& {
    if (space.members.empty()) space.members = members_of(store, *space.spaces);
    return space.members;
  };
  return std::ranges::any_of(members(*std::ranges::min_element(extents, {}, &Extent::least)),
                             [&](int64_t config) {
                               double held_up_to = -HUGE_VAL;
                               double lacking_from = HUGE_VAL;
                               for (Extent& space : extents) {
                                 if (std::ranges::binary_search(members(space), config)) {
                                   held_up_to = std::max(held_up_to, space.most);
                                 } else {
                                   lacking_from = std::min(lacking_from, space.least);
                                 }
                                 if (held_up_to >= lacking_from) return false;
                               }
                               return lacking_from < HUGE_VAL;
                             });
}

bool SpaceExtents::may_hold(Store& store, const std::string& perfconfig) const {
  return ranges_.empty() || std::ranges::any_of(ranges_, [&](const auto& space) {
           const SpaceIds& spaces = space.first.first;
           return spaces.empty() || spaces_hold(store, spaces, perfconfig);
         });
}

std::optional<std::vector<const SpaceMap::Entry*>> SpaceMap::around(Store& store,
                                                                    const Problem& problem) const {
  const Attributes own = attributes_of(problem);
  const std::vector<Side> sides = sides_of(own);
  const auto nearest_on = [&](const Side& side, bool with_same_labels) {
    const auto found = entries_.nearest(own, 1, HUGE_VAL, side.bounds(own, with_same_labels));
    return found.empty() ? nullptr : static_cast<const Entry*>(found.front());
  };
  // A space may depend on the type or the layout, so problems that share those count first.
  std::vector<const Entry*> nearest;
  bool do_alike_suffice = true;
  for (const Side& side : sides) {
    nearest.push_back(nearest_on(side, true));
    if (nearest.back() != nullptr || !side.attribute) continue;
    if (nearest_on(side, false) != nullptr) {
      do_alike_suffice = false;
    } else if (extents_->narrows(store, size_names_of(own), *side.attribute, side.direction)) {
      return std::nullopt;
    }
  }
  std::vector<const Entry*> chosen;
  for (size_t side = 0; side < sides.size(); ++side) {
    const Entry* entry = do_alike_suffice ? nearest[side] : nearest_on(sides[side], false);
    if (entry != nullptr && std::ranges::count(chosen, entry) == 0) chosen.push_back(entry);
  }
  return chosen;
}

void SpaceTracker::Evidence::consult(Store& store, const std::shared_ptr<const Series>& later,
                                     int64_t problem) {
  if (!spaces.empty()) return;
  std::optional<SpaceIds> shown = shown_spaces(store, *later, problem);
  if (shown && (!series || !shown->empty())) *this = {later, std::move(*shown)};
}

SpaceTracker::SpaceTracker(Store& store, const Scope& scope) : types_(scope.types) {
  for (const Series* each : scope.series) {
    // rocMLIR's files say nothing of a space, and its compiler refuses a config that does not apply.
    if (each->kind != OriginKind::import || !has_version_tables(each->setup.kernels))
      series_.push_back(std::make_shared<const Series>(*each));
  }
  std::unordered_map<std::string, Evidence> found;
  for (const auto& series : series_) {
    for (const DataType type : types_) {
      for (auto& [id, text] : measured_problems(store, *series, type))
        found[std::move(text)].consult(store, series, id);
    }
  }
  for (auto& [text, evidence] : found) {
    const auto problem = evidence.series ? stored_problem(text, evidence.series->op) : std::nullopt;
    if (problem) set(*problem, std::move(evidence));
  }
}

void SpaceTracker::update(Store& store, const Additions& additions) {
  std::vector<const Series*> grown;
  for (const auto& series : series_) {
    if (std::ranges::count(additions.series, series->id) > 0) grown.push_back(series.get());
  }
  for (const ChangedProblem& changed : additions.problems) {
    const auto holder = std::ranges::find_if(
        grown, [&](const Series* series) { return has_measurements(store, *series, changed.id); });
    const auto problem = holder != grown.end() ? problem_in_scope(changed, **holder, types_) : std::nullopt;
    if (!problem) continue;
    Evidence evidence;
    for (const auto& series : series_) evidence.consult(store, series, changed.id);
    set(*problem, std::move(evidence));
  }
}

void SpaceTracker::set(const Problem& problem, Evidence evidence) {
  const auto* old = static_cast<const SpaceMap::Entry*>(index_.find(problem));
  if (old != nullptr && old->series == evidence.series && old->spaces == evidence.spaces) return;
  const Attributes attributes = attributes_of(problem);
  if (evidence.series) count_sizes(evidence.spaces, attributes, 1);
  if (old != nullptr) count_sizes(old->spaces, attributes, -1);
  index_.remove(problem);
  if (!evidence.series) return;
  const auto entry = std::make_shared<SpaceMap::Entry>(problem);
  entry->series = std::move(evidence.series);
  entry->spaces = std::move(evidence.spaces);
  index_.add(entry, attributes);
}

void SpaceTracker::count_sizes(const SpaceIds& spaces, const Attributes& attributes, int step) {
  const SpaceExtents::Group group(spaces, size_names_of(attributes));
  std::vector<std::map<double, int>>& sizes = sizes_[group];
  sizes.resize(attributes.size());
  for (size_t index = 0; index < sizes.size(); ++index) {
    std::map<double, int>& counts = sizes[index];
    const bool is_size = attributes[index].kind == Attribute::Kind::size;
    const auto [count, is_new] = counts.try_emplace(is_size ? attributes[index].value : 0);
    count->second += step;
    const bool is_extreme = count == counts.begin() || std::next(count) == counts.end();
    if (is_extreme && (is_new || count->second == 0)) extents_.reset();
    if (count->second == 0) counts.erase(count);
  }
  if (sizes.empty() || sizes.front().empty()) sizes_.erase(group);
}

std::shared_ptr<const void> SpaceTracker::make_view() {
  if (!extents_) {
    SpaceExtents::Ranges ranges;
    for (const auto& [group, sizes] : sizes_) {
      std::vector<SpaceExtents::Range>& own = ranges[group];
      for (const auto& counts : sizes) own.push_back({counts.begin()->first, counts.rbegin()->first});
    }
    extents_ = std::make_shared<const SpaceExtents>(std::move(ranges));
  }
  return std::make_shared<const SpaceMap>(index_.next_version(), extents_);
}

}  // namespace tiletune
