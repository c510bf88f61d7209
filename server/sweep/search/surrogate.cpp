#include "server/sweep/search/surrogate.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tiletune::sweep {
namespace {

constexpr size_t kSpreadOutStart = 5;
constexpr int kDrawsPerStart = 20;
constexpr float kDecayPerDistance = 0.35F;
// Hardware favours powers of two, so each other value starts with a penalty of this many standard deviations.
// The penalty fades as measurements arrive.
constexpr float kOddFieldHandicap = 1.5F;
constexpr float kHandicapEndsAfter = 80;
// Aiming slightly short of the best score makes the search refine one optimum before it looks for another.
constexpr float kExploitMargin = 0.3F;
// After this many configs without a gain of kLeastGain, three steps in four explore a neglected branch.
constexpr size_t kStagnation = 8;
constexpr double kLeastGain = 1.02;
// Limits the cost of a step. When the model is full, it is rebuilt from the best half of its points.
constexpr size_t kMostPoints = 256;

constexpr float kWorstScore = std::numbers::sqrt3_v<float>;

double expected_improvement(double gain, double variance) {
  const double deviation = std::sqrt(std::max(variance, 1e-9));
  const double z = gain / deviation;
  const double density = std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  return deviation * (z * std::erfc(-z / std::numbers::sqrt2) / 2 + density);
}

}  // namespace

Surrogate::Surrogate(const std::vector<std::string>& space, uint64_t seed, const ValuesOf& values_of)
    : grid_(space, values_of), model_(space.size()), random_(seed), is_taken_(space.size()) {}

void Surrogate::observe(size_t config, std::optional<double> nanoseconds) {
  expect(config);
  const double time = times_[config] = nanoseconds.value_or(HUGE_VAL);
  if (!nanoseconds || (best_ && time >= times_[*best_])) return;
  if (!best_ || time * kLeastGain < times_[*best_]) observed_at_gain_ = times_.size();
  best_ = config;
}

void Surrogate::expect(size_t config) {
  if (!is_taken_[config]) taken_.push_back(config);
  is_taken_[config] = true;
}

std::vector<size_t> Surrogate::propose(size_t count) {
  std::vector<size_t> configs;
  while (configs.size() < count && taken_.size() < is_taken_.size()) {
    configs.push_back(times_.size() < kSpreadOutStart || !best_ ? far_from_taken() : most_promising());
    expect(configs.back());
  }
  return configs;
}

std::vector<size_t> Surrogate::propose_beside_best(size_t count) {
  std::vector<size_t> configs = best_ ? grid_.neighbours(*best_) : std::vector<size_t>();
  std::erase_if(configs, [&](size_t config) { return is_taken_[config]; });
  configs.resize(std::min(configs.size(), count));
  for (const size_t config : configs) expect(config);
  return configs;
}

size_t Surrogate::random_untaken() {
  size_t config = random_() % is_taken_.size();
  while (is_taken_[config]) config = random_() % is_taken_.size();
  return config;
}

size_t Surrogate::far_from_taken() {
  std::pair<double, size_t> least{HUGE_VAL, 0};
  for (int draw = 0; draw < kDrawsPerStart; ++draw) {
    const size_t config = random_untaken();
    double crowding = 0;
    for (const size_t other : taken_) crowding += std::exp(-grid_.distance(config, other));
    least = std::min(least, {crowding * std::pow(10.0, grid_.odd_fields(config)), config});
  }
  return least.second;
}

size_t Surrogate::most_promising() {
  update_model();
  const std::map<size_t, float> observed = scores();
  std::vector<std::optional<float>> values;
  for (const size_t config : model_.points()) {
    values.push_back(observed.contains(config) ? std::optional(observed.at(config) - prior_score(config))
                                               : std::nullopt);
  }
  const std::vector<float> means = model_.means(values);
  const std::span<const float> variances = model_.variances();

  // Within a branch, the aim is to improve on that branch's best, however far behind it is.
  const bool is_stuck = times_.size() >= observed_at_gain_ + kStagnation && taken_.size() % 4 != 0;
  const ConfigGrid::Branch* branch = is_stuck ? neglected_branch(observed) : nullptr;
  const auto is_in_scope = [&](size_t config) { return branch == nullptr || branch->has[config]; };
  float aim = kWorstScore;
  for (const auto& [config, score] : observed) {
    if (is_in_scope(config)) aim = std::min(aim, score);
  }

  if (branch == nullptr) aim += kExploitMargin;

  std::pair<double, size_t> most{-1, random_untaken()};
  for (size_t config = 0; config < means.size(); ++config) {
    if (is_taken_[config] || !is_in_scope(config)) continue;
    const double improvement =
        expected_improvement(aim - means[config] - prior_score(config), variances[config]);
    if (improvement > most.first) most = {improvement, config};
  }
  return most.second;
}

// Among the branches that lack the best config, the one with the fewest good configs tried for its size.
const ConfigGrid::Branch* Surrogate::neglected_branch(const std::map<size_t, float>& observed) const {
  std::pair<double, const ConfigGrid::Branch*> least{HUGE_VAL, nullptr};
  for (const ConfigGrid::Branch& branch : grid_.branches()) {
    size_t taken = 0;
    double effort = 0.1;
    for (const size_t config : taken_) {
      if (!branch.has[config]) continue;
      ++taken;
      effort += observed.contains(config) ? std::exp(-observed.at(config)) : 1;
    }
    const bool is_open = !branch.has[*best_] && taken < branch.size;
    if (is_open && effort / branch.size < least.first) least = {effort / branch.size, &branch};
  }
  return least.second;
}

void Surrogate::update_model() {
  std::vector<size_t> configs(taken_.begin() + modelled_, taken_.end());
  modelled_ = taken_.size();
  if (model_.points().size() + configs.size() > kMostPoints) {
    model_.clear();
    configs = taken_;
    // Keep the configs that are still being measured, or their neighbours would be proposed next.
    std::ranges::stable_sort(configs, {},
                             [&](size_t config) { return times_.contains(config) ? times_.at(config) : 0; });
    configs.resize(kMostPoints / 2);
  }
  std::vector<float> distances(is_taken_.size());
  for (const size_t config : configs) {
    grid_.distances(config, distances);
    for (float& distance : distances) distance *= kDecayPerDistance;
    model_.add_point(config, distances);
  }
}

// Standardized ranks; lower is better. With times, a few very slow configs would flatten all the rest. With
// ranks, every config that lands on a plateau makes the plateau look more ordinary, so the search moves on.
std::map<size_t, float> Surrogate::scores() const {
  std::vector<double> sorted;
  sorted.reserve(times_.size());
  for (const auto& [config, time] : times_) sorted.push_back(time);
  std::ranges::sort(sorted);
  const double count = static_cast<double>(sorted.size());
  std::map<size_t, float> result;
  for (const auto& [config, time] : times_) {
    const double rank = static_cast<double>(std::ranges::lower_bound(sorted, time) - sorted.begin());
    result[config] = static_cast<float>((2 * rank + 1) / count - 1) * kWorstScore;
  }
  return result;
}

float Surrogate::prior_score(size_t config) const {
  return kOddFieldHandicap * std::max(0.F, 1 - times_.size() / kHandicapEndsAfter) * grid_.odd_fields(config);
}

}  // namespace tiletune::sweep
