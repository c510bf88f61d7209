#include "db/select/learned/ranker.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/space/perfconfig.hpp"
#include "schemas/similarity.hpp"

namespace tiletune {

const RankerWinner* Ranker::winner_of(const Problem& problem) const {
  const std::string text = to_string(on_arch(problem, setup.device.arch));
  const auto found = std::ranges::lower_bound(winners, text, {}, &RankerWinner::problem);
  return found != winners.end() && found->problem == text ? &*found : nullptr;
}

Predictor::Predictor(Ranker ranker) : ranker_(std::move(ranker)) {
  const auto is_unknown = [&](const RankerConfig& config) {
    return is_from_later_release(config.text, ranker_.setup.kernels, ranker_.op);
  };
  ranker_.list_size -= std::ranges::count_if(std::span(ranker_.configs).first(ranker_.list_size), is_unknown);
  std::erase_if(ranker_.configs, is_unknown);
  // For the built-in set, compute traits on demand: few candidates get scored, and the first prediction must
  // be fast.
  if (ranker_.setup.kernels == kBuiltinKernels) return;
  traits_.reserve(ranker_.configs.size());
  for (const RankerConfig& config : ranker_.configs) traits_.push_back(traits(config.text));
}

ConfigTraits Predictor::traits(const std::string& perfconfig) const {
  return traits_of(perfconfig, context(ranker_.types.front()), ranker_.fields, ranker_.inputs);
}

ConfigContext Predictor::context(DataType type) const {
  return {ranker_.setup.kernels, ranker_.setup.device.arch, ranker_.op, type};
}

bool Predictor::is_offered(const RankerConfig& config, DataType type) const {
  return std::ranges::count(config.measured_types, on_arch(type, ranker_.setup.device.arch)) > 0 ||
         !adds_with_atomics(config.text, context(ranker_.types.front()));
}

std::vector<std::string> Predictor::list(DataType type) const {
  std::vector<std::string> perfconfigs;
  for (const RankerConfig& config : std::span(ranker_.configs).first(ranker_.list_size)) {
    if (is_offered(config, type)) perfconfigs.push_back(config.text);
  }
  return perfconfigs;
}

std::vector<std::string> Predictor::rank(const Problem& problem) const {
  if (ranker_.forest.empty()) return rank_by_near_shapes(problem);
  const DataType type = input_type(problem);
  const ProblemFeatures features(ranker_.setup, problem, ranker_.inputs);
  std::vector<const std::string*> candidates;
  std::vector<Features> rows;
  // A first prediction must be quick, and the winner is almost always among the estimate's first 96 configs.
  const size_t most_leaders = features.is_estimated() ? 96 : 192;
  const size_t most_rows = features.is_estimated() ? 128 : SIZE_MAX;
  const bool keeps_to_space = features.is_estimated() || features.has_whole_space();
  const std::span<const std::string> space = features.leaders();
  const auto scored = space.first(std::min(space.size(), most_leaders));
  for (const std::string& leader : scored) {
    candidates.push_back(&leader);
    rows.push_back(features.with(leader, traits(leader)));
  }
  for (size_t index = 0; index < ranker_.configs.size() && rows.size() < most_rows; ++index) {
    const RankerConfig& config = ranker_.configs[index];
    const auto place = std::ranges::find(space, config.text);
    // Skip configs that were scored above. If `keeps_to_space`, also skip those outside the problem's space,
    // since the model was barely trained on such pairs.
    const bool is_skipped = place == space.end() ? keeps_to_space : place < scored.end();
    if (is_skipped || !is_offered(config, type)) continue;
    candidates.push_back(&config.text);
    rows.push_back(features.with(config.text, traits_.empty() ? traits(config.text) : traits_[index]));
  }
  const std::vector<int32_t> scores = scores_of(ranker_.forest, rows);
  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return scores[index]; });
  std::vector<std::string> ranked;
  ranked.reserve(order.size());
  for (const size_t index : order) ranked.push_back(*candidates[index]);
  return ranked;
}

std::vector<std::string> Predictor::rank_by_near_shapes(const Problem& problem) const {
  constexpr size_t kNeighbours = 4;
  const DataType type = on_arch(input_type(problem), ranker_.setup.device.arch);
  const DistanceFrom distance(problem);
  std::vector<std::pair<double, std::string>> neighbours;
  for (const RankerWinner& winner : ranker_.winners) {
    const Problem measured = parse_problem(winner.problem);
    if (is_offered({winner.perfconfig, {input_type(measured)}}, type))
      neighbours.emplace_back(distance.to(measured), winner.perfconfig);
  }
  std::ranges::sort(neighbours);
  std::vector<std::string> ranked;
  const auto add = [&](std::string& perfconfig) {
    if (std::ranges::count(ranked, perfconfig) == 0) ranked.push_back(std::move(perfconfig));
  };
  for (size_t index = 0; index < std::min(kNeighbours, neighbours.size()); ++index)
    add(neighbours[index].second);
  for (std::string& perfconfig : list(type)) add(perfconfig);
  return ranked;
}

}  // namespace tiletune
