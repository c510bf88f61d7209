#include "db/select/shape_index.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>

namespace tiletune {
namespace {

using Bound = ShapeIndex::Bound;

bool is_label(const Attribute& attribute) { return attribute.kind == Attribute::Kind::label; }

// Positions are in the order of the values. Distances take a size below 1 for 1, and so a negative position
// for 0.
double position_of(const Attribute& attribute) {
  if (is_label(attribute)) return attribute.value;
  return attribute.value < 1 ? attribute.value - 1 : std::log2(attribute.value);
}

}  // namespace

class ShapeTree {
 public:
  struct Node {
    uint32_t begin = 0;
    uint32_t end = 0;
    uint32_t children = 0;  // The first of two, or 0 for a leaf.
  };

  // `unsorted_positions` has one for each shape and attribute.
  ShapeTree(const Attributes& model, std::vector<std::shared_ptr<const Shape>> unsorted,
            const std::vector<double>& unsorted_positions)
      : width(model.size()) {
    std::vector<uint32_t> order(unsorted.size());
    std::iota(order.begin(), order.end(), 0);
    nodes.push_back({0, static_cast<uint32_t>(order.size())});
    for (size_t node = 0; node < nodes.size(); ++node) {
      const auto members = std::span(order).subspan(nodes[node].begin, nodes[node].end - nodes[node].begin);
      add_box(members, unsorted_positions);
      split(node, model, members, unsorted_positions);
    }
    shapes.reserve(order.size());
    positions.reserve(unsorted_positions.size());
    for (const uint32_t index : order) {
      shapes.push_back(std::move(unsorted[index]));
      positions.insert(positions.end(), &unsorted_positions[index * width],
                       &unsorted_positions[index * width] + width);
    }
  }

  const double* least(size_t node) const { return &boxes[2 * node * width]; }
  const double* most(size_t node) const { return least(node) + width; }
  const double* position(size_t shape) const { return &positions[shape * width]; }

  size_t width;
  std::vector<std::shared_ptr<const Shape>> shapes;
  std::vector<double> positions;
  std::vector<Node> nodes;
  std::vector<double> boxes;  // For each node, the least positions of its shapes and then the greatest.

 private:
  // Most attributes are the same in every problem, which the root's box shows.
  void add_box(std::span<const uint32_t> members, const std::vector<double>& all) {
    const bool is_root = boxes.empty();
    boxes.resize(boxes.size() + 2 * width);
    double* const low = &boxes[boxes.size() - 2 * width];
    double* const high = low + width;
    std::copy_n(&all[members.front() * width], width, low);
    std::copy_n(low, width, high);
    for (size_t axis = 0; is_root && axis < width; ++axis) varying_axes_.push_back(axis);
    for (const uint32_t member : members) {
      for (const size_t axis : varying_axes_) {
        low[axis] = std::min(low[axis], all[member * width + axis]);
        high[axis] = std::max(high[axis], all[member * width + axis]);
      }
    }
    if (is_root) std::erase_if(varying_axes_, [&](size_t axis) { return low[axis] == high[axis]; });
  }

  // Labels are split first, since a box of mixed labels says little about which of them it holds.
  void split(size_t node, const Attributes& model, std::span<uint32_t> members,
             const std::vector<double>& all) {
    constexpr size_t kLargestLeaf = 12;
    if (members.size() <= kLargestLeaf) return;
    const auto priority = [&](size_t axis) {
      const double extent = most(node)[axis] - least(node)[axis];
      return std::tuple(extent > 0, is_label(model[axis]), model[axis].weight * extent);
    };
    size_t axis = 0;
    for (size_t other = 1; other < width; ++other) axis = priority(other) > priority(axis) ? other : axis;
    if (least(node)[axis] == most(node)[axis]) return;

    const auto value = [&](uint32_t member) { return all[member * width + axis]; };
    const auto middle = members.begin() + std::ssize(members) / 2;
    std::ranges::nth_element(members, middle, {}, value);
    // Equal values stay together.
    const double median = value(*middle);
    const bool is_median_low = median == least(node)[axis];
    const auto high = std::ranges::partition(members, [&](uint32_t member) {
      return is_median_low ? value(member) <= median : value(member) < median;
    });
    const Node whole = nodes[node];
    const uint32_t border = whole.end - static_cast<uint32_t>(high.size());
    nodes[node].children = static_cast<uint32_t>(nodes.size());
    nodes.push_back({whole.begin, border});
    nodes.push_back({border, whole.end});
  }

  std::vector<size_t> varying_axes_;
};

namespace {

class ShapeSearch {
 public:
  ShapeSearch(uint64_t version, const Attributes& attributes, const std::vector<Bound>& bounds, size_t most,
              double farthest)
      : version_(version), most_(most), limit_(farthest) {
    all_axes_.reserve(attributes.size());
    for (size_t index = 0; index < attributes.size(); ++index) {
      const Attribute& own = attributes[index];
      all_axes_.push_back(
          {index, position_of(own), own.weight, is_label(own), bounds.empty() ? Bound::any : bounds[index]});
    }
  }

  void look_in(const ShapeTree& tree) {
    // Most attributes are the same in every problem.
    axes_.clear();
    for (const Axis& axis : all_axes_) {
      if (tree.least(0)[axis.index] != axis.own || tree.most(0)[axis.index] != axis.own)
        axes_.push_back(axis);
    }
    visit(tree, 0, distance_to(tree.least(0), tree.most(0)));
  }

  std::vector<const Shape*> result() const {
    std::vector<const Shape*> shapes(found_.size());
    std::ranges::transform(found_, shapes.begin(), &Found::shape);
    return shapes;
  }

 private:
  struct Axis {
    size_t index;
    double own;
    double weight;
    bool is_label;
    Bound bound;
  };
  struct Found {
    double distance;
    const Shape* shape;
  };

  // To the nearest point of a box that is within the bounds, or infinity.
  double distance_to(const double* least, const double* most) const {
    double distance = 0;
    for (const Axis& axis : axes_) {
      const double closest = std::clamp(axis.own, least[axis.index], most[axis.index]);
      if (closest == axis.own) continue;
      if (axis.bound != Bound::any && axis.bound != (closest > axis.own ? Bound::at_least : Bound::at_most))
        return HUGE_VAL;
      distance +=
          axis.weight * (axis.is_label ? 1 : std::abs(std::max(axis.own, 0.0) - std::max(closest, 0.0)));
    }
    return distance;
  }

  bool is_in_reach(double distance) const { return distance <= limit_ && distance < HUGE_VAL; }

  void visit(const ShapeTree& tree, size_t node, double distance) {
    if (!is_in_reach(distance)) return;
    const auto& [begin, end, children] = tree.nodes[node];
    if (children == 0) {
      for (size_t shape = begin; shape < end; ++shape)
        consider(tree.shapes[shape].get(), distance_to(tree.position(shape), tree.position(shape)));
      return;
    }
    std::pair near(distance_to(tree.least(children), tree.most(children)), children);
    std::pair far(distance_to(tree.least(children + 1), tree.most(children + 1)), children + 1);
    if (far < near) std::swap(near, far);
    visit(tree, near.second, near.first);
    visit(tree, far.second, far.first);
  }

  void consider(const Shape* shape, double distance) {
    if (!is_in_reach(distance) || shape->removed_in <= version_) return;
    const auto rank = [](const Found& each) {
      return std::tuple(each.distance, each.shape->precedence,
                        std::string_view(to_string(each.shape->problem)));
    };
    const Found found{distance, shape};
    found_.insert(std::ranges::upper_bound(found_, rank(found), {}, rank), found);
    if (found_.size() > most_) found_.pop_back();
    if (found_.size() == most_) limit_ = found_.back().distance;
  }

  uint64_t version_;
  size_t most_;
  double limit_;
  std::vector<Axis> all_axes_;
  std::vector<Axis> axes_;
  std::vector<Found> found_;  // The nearest first.
};

}  // namespace

std::vector<const Shape*> ShapeIndex::nearest(const Attributes& attributes, size_t most, double farthest,
                                              const std::vector<Bound>& bounds) const {
  if (most == 0) return {};
  ShapeSearch search(version_, attributes, bounds, most, farthest);
  for (const auto& tree : trees_) search.look_in(*tree);
  return search.result();
}

const Shape* ShapeIndexWriter::find(const Problem& problem) const {
  const auto found = by_text_.find(to_string(problem));
  return found != by_text_.end() ? found->second : nullptr;
}

void ShapeIndexWriter::add(std::shared_ptr<const Shape> shape, const Attributes& attributes) {
  if (model_.empty()) model_ = attributes;
  by_text_.emplace(to_string(shape->problem), shape.get());
  loose_.push_back(std::move(shape));
  for (size_t index = 0; index < model_.size(); ++index)
    loose_positions_.push_back(position_of(attributes.at(index)));
}

void ShapeIndexWriter::remove(const Problem& problem) {
  const auto found = by_text_.find(to_string(problem));
  if (found == by_text_.end()) return;
  found->second->removed_in = latest_.version_ + 1;
  by_text_.erase(found);
  ++removed_;
}

size_t ShapeIndexWriter::rough_bytes() const {
  constexpr size_t kParsedProblemBytes = 700;
  return (by_text_.size() + removed_) * (kParsedProblemBytes + 2 * model_.size() * sizeof(double));
}

void ShapeIndexWriter::take_apart_last_tree() {
  const ShapeTree& tree = *latest_.trees_.back();
  for (size_t index = 0; index < tree.shapes.size(); ++index) {
    if (tree.shapes[index]->removed_in != UINT64_MAX) {
      --removed_;
      continue;
    }
    loose_.push_back(tree.shapes[index]);
    loose_positions_.insert(loose_positions_.end(), tree.position(index), tree.position(index) + tree.width);
  }
  latest_.trees_.pop_back();
}

ShapeIndex ShapeIndexWriter::next_version() {
  constexpr size_t kGrowth = 4;  // Each tree is at least this many times as large as the next.
  auto& trees = latest_.trees_;
  const bool joins_all = removed_ > by_text_.size();
  while (!trees.empty() && (joins_all || trees.back()->shapes.size() < kGrowth * loose_.size()))
    take_apart_last_tree();
  if (!loose_.empty()) {
    trees.push_back(std::make_shared<const ShapeTree>(model_, std::exchange(loose_, {}), loose_positions_));
    loose_positions_ = std::vector<double>();
  }
  ++latest_.version_;
  return latest_;
}

}  // namespace tiletune
