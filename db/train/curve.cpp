#include "db/train/curve.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/interruption.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {

void EfficiencyTally::add(double efficiency, double weight) {
  const double log = std::log(std::max(efficiency, kLeastEfficiency));
  ++problems_;
  log_sum_ += log;
  weighted_log_sum_ += weight * log;
  weight_ += weight;
  worst_ = std::min(worst_, efficiency);
}

EfficiencySummary EfficiencyTally::summary() const {
  if (problems_ == 0) return {};
  const double log = weight_ > 0 ? weighted_log_sum_ / weight_ : log_sum_ / static_cast<double>(problems_);
  return {.problems = problems_, .mean = std::exp(log), .worst = worst_};
}

float best_known(const Outcomes& outcomes) {
  return outcomes.empty() ? 0 : std::ranges::max(outcomes).value_or(0);
}

ListJudge::ListJudge(const Dataset& dataset, std::span<const std::string> list, const StoredSeries* stored)
    : list_(list.begin(), list.end()),
      index_(dataset),
      target_(builtin_target(dataset.setup.kernels, dataset.setup.device)),
      // A built-in config may apply outside the space, and only sweeps store spaces.
      stored_(stored != nullptr && !target_ && stored->series.kind == OriginKind::sweep ? stored : nullptr) {}

// Of a user's kernels, only the entries need telling apart. A built-in entry may settle to any other config.
uint32_t ListJudge::index_for(const std::string& perfconfig) {
  return target_ ? index_.add(perfconfig) : index_.index_of(perfconfig).value_or(UINT32_MAX);
}

Outcomes ListJudge::measured(const EfficiencyRow& row) const {
  throw_if_interrupted();
  Outcomes outcomes;
  outcomes.reserve(list_.size());
  for (const std::string& entry : list_) outcomes.push_back(index_.efficiency_on(row, entry));
  return outcomes;
}

Outcomes ListJudge::outcomes(const EfficiencyRow& row) {
  Outcomes outcomes = measured(row);
  const std::vector<bool>* is_outside = nullptr;
  for (size_t entry = 0; entry < outcomes.size(); ++entry) {
    if (outcomes[entry]) continue;
    if (stored_ != nullptr && is_outside == nullptr) is_outside = &outside_space(row.problem());
    if (is_outside != nullptr ? (*is_outside)[entry]
                              : target_ && !runs_problem(*target_, row.problem(), list_[entry]))
      outcomes[entry] = 0;
  }
  return outcomes;
}

const std::vector<bool>& ListJudge::outside_space(const Problem& problem) {
  const auto [entry, is_new] =
      outside_spaces_.try_emplace(spaces_of(stored_->store, stored_->series, problem));
  auto& [spaces, is_outside] = *entry;
  if (!is_new) return is_outside;
  for (const std::string& perfconfig : list_)
    is_outside.push_back(!spaces.empty() && !spaces_hold(stored_->store, spaces, perfconfig));
  return is_outside;
}

void Curve::add(const Outcomes& outcomes, double weight) {
  float best = 0;
  size_t known = 0;
  for (size_t length = 0; length < points_.size(); ++length) {
    Point& point = points_[length];
    point.tally.add(best, weight);
    point.pairs += std::min(length, outcomes.size());
    point.known_pairs += known;
    if (length >= outcomes.size() || !outcomes[length]) continue;
    best = std::max(best, *outcomes[length]);
    ++known;
  }
}

void Curve::add(const EfficiencyMatrix& matrix, std::span<const std::string> list) {
  ListJudge judge(*matrix.dataset, list);
  for (const EfficiencyRow& row : matrix.rows) add(judge.outcomes(row), row.weight());
}

EfficiencySummary Curve::at(size_t length) const {
  const Point& point = points_[std::min(length, points_.size() - 1)];
  EfficiencySummary summary = point.tally.summary();
  if (summary.problems > 0)
    summary.measured =
        point.pairs > 0 ? static_cast<double>(point.known_pairs) / static_cast<double>(point.pairs) : 1;
  return summary;
}

Curve stored_curve(const StoredSeries& stored, const TypeGroup& types, std::span<const std::string> list) {
  Dataset dataset{.setup = stored.series.setup, .op = stored.series.op};
  for (const std::string& perfconfig : std::set(list.begin(), list.end()))
    dataset.configs.push_back({perfconfig});
  ListJudge judge(dataset, list, &stored);
  const auto index_of = [&](const std::string& perfconfig) { return judge.index_for(perfconfig); };
  Curve curve(list.size());
  const sql::Snapshot one_state(stored.store.connection());
  for (const DataType type : types) {
    for_each_measured(stored.store, stored.series, type, index_of, [&](const MeasuredProblem& measured) {
      if (!measured.has_winner) return;
      const EfficiencyRow row = row_of(measured);
      curve.add(judge.outcomes(row), row.weight());
    });
  }
  return curve;
}

}  // namespace tiletune
