#include "db/select/learned/ranker.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/space/automatic.hpp"
#include "kernels/space/perfconfig.hpp"
#include "kernels/space/space.hpp"
#include "schemas/similarity.hpp"

namespace tiletune {
namespace {

// A first prediction must be quick, so not all of a large space is scored.
constexpr size_t kMostLeaders = 192;
constexpr size_t kMostEstimatedLeaders = 256;
constexpr size_t kMostFurtherCandidates = 80;
// A model without the families' clues seldom finds a better config further down an estimated space.
constexpr size_t kLeadersWithoutClues = 96;
constexpr size_t kMostRowsWithoutClues = 128;

// Where one family's configs lead in the order of their estimates, the next family's first ones follow.
std::vector<std::string_view> leaders_to_score(const ProblemFeatures& features, bool has_clues) {
  constexpr size_t kFewestInAll = 80;
  constexpr size_t kFewestOthers = 16;
  const std::span<const std::string> space = features.leaders();
  if (features.is_estimated() && !has_clues)
    return {space.begin(), space.begin() + std::min(space.size(), kLeadersWithoutClues)};
  const auto others = std::ranges::partition_point(space, [&](const std::string& perfconfig) {
    return features.estimated_slowness(perfconfig).has_value();
  });
  const size_t estimated = std::min<size_t>(others - space.begin(), kMostEstimatedLeaders);
  const size_t most = estimated == 0 ? kMostLeaders : std::max(kFewestInAll, estimated + kFewestOthers);
  std::vector<std::string_view> leaders(space.begin(), space.begin() + estimated);
  leaders.insert(leaders.end(), others, others + std::min<size_t>(space.end() - others, most - estimated));
  return leaders;
}

}  // namespace

const RankerWinner* Ranker::winner_of(const Problem& problem) const {
  const std::string text = to_string(on_arch(problem, setup.device.arch));
  const auto found = std::ranges::lower_bound(winners, text, {}, &RankerWinner::problem);
  return found != winners.end() && found->problem == text ? &*found : nullptr;
}

Predictor::Predictor(Ranker ranker)
    : ranker_(std::move(ranker)), has_clues_(uses_features_from(ranker_.forest, kCluesAt)) {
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
  std::vector<std::string> candidates;
  std::vector<Features> rows;
  const std::vector<std::string_view> leaders = leaders_to_score(features, has_clues_);
  for (const std::string_view leader : leaders) {
    const std::string& text = candidates.emplace_back(leader);
    rows.push_back(features.with(text, traits(text)));
  }
  const size_t most_rows = !features.is_estimated() ? SIZE_MAX
                           : has_clues_             ? rows.size() + kMostFurtherCandidates
                                                    : kMostRowsWithoutClues;
  // Outside such a problem's space, the model knows only the configs that were timed on every problem.
  const bool keeps_to_space = features.is_estimated() || features.has_whole_space();
  const auto target = builtin_target(ranker_.setup.kernels, ranker_.setup.device);
  // Only the built-in kernels have leaders, or entries that settle to one config.
  const auto is_scored = [&](const std::string& text) {
    return target && std::ranges::count(candidates, text) > 0;
  };
  for (size_t index = 0; index < ranker_.configs.size() && rows.size() < most_rows; ++index) {
    const RankerConfig& config = ranker_.configs[index];
    const bool may_be_automatic = target && index < ranker_.list_size;
    std::string text = may_be_automatic ? settled_perfconfig(*target, problem, config.text) : config.text;
    if (is_scored(text) || !is_offered(config, type) ||
        (keeps_to_space && !config.is_timed_everywhere && std::ranges::count(features.leaders(), text) == 0))
      continue;
    rows.push_back(features.with(text, traits_.empty() ? traits(text) : traits_[index]));
    candidates.push_back(std::move(text));
  }
  const std::vector<int32_t> scores = scores_of(ranker_.forest, rows);
  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return scores[index]; });
  std::vector<std::string> ranked;
  ranked.reserve(order.size());
  for (const size_t index : order) ranked.push_back(std::move(candidates[index]));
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
