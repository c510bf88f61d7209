#include "db/train/gate.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "db/select/select.hpp"

namespace tiletune {
namespace {

std::vector<std::string> usual_list(const Predictor* predictor) {
  std::vector<std::string> list;
  const size_t size = predictor != nullptr ? std::min(predictor->ranker().list_size, kDefaultListSize) : 0;
  list.reserve(size);
  for (size_t index = 0; index < size; ++index) list.push_back(predictor->ranker().configs[index].text);
  return list;
}

void note(ListChange& change, std::string problem, std::string_view with, double ratio, double tolerance) {
  if (ratio <= 1 + tolerance) return;
  change.slowdowns.push_back(
      {std::move(problem), fmt::format("{} is {:.0f}% slower", with, 100 * (ratio - 1))});
}

void compare_winners(const Ranker& before, const Ranker& after, double tolerance, ListChange& change) {
  for (const RankerWinner& old : before.winners) {
    const RankerWinner* winner = after.winner_of(parse_problem(old.problem));
    if (winner != nullptr && old.nanoseconds > 0)
      note(change, old.problem, "the winner", winner->nanoseconds / old.nanoseconds, tolerance);
  }
}

void judge_dropped(const EfficiencyMatrix& old_matrix, const Predictor* after, double tolerance,
                   ListChange& change) {
  const ConfigIndex index(*old_matrix.dataset);
  for (const EfficiencyRow& row : old_matrix.rows) {
    if (after != nullptr && after->ranker().winner_of(row.problem()) != nullptr) continue;
    const auto predicted =
        after != nullptr ? index.find(after->rank(row.problem())) : std::vector<uint32_t>();
    const auto timed = std::ranges::find_if(predicted, [&](uint32_t config) { return row.of(config) > 0; });
    if (timed == predicted.end()) {
      change.slowdowns.push_back(
          {to_string(row.problem()), "no longer measured, and no config now predicted has a time for it"});
    } else {
      note(change, to_string(row.problem()), "no longer measured, and its prediction",
           1 / row.of(*timed).value_or(1), tolerance);
    }
  }
}

}  // namespace

void compare_lists(const EfficiencyMatrix& matrix, std::span<const std::string> before,
                   std::span<const std::string> after, double tolerance, ListChange& change) {
  const ConfigIndex index(*matrix.dataset);
  const std::vector<uint32_t> old_configs = index.find(before);
  const std::vector<uint32_t> new_configs = index.find(after);
  for (const EfficiencyRow& row : matrix.rows) {
    const auto old_best = best_of(row, old_configs);
    const auto new_best = best_of(row, new_configs);
    if (old_best) change.old_efficiencies.push_back(*old_best);
    if (new_best) change.new_efficiencies.push_back(*new_best);
    if (!old_best || !new_best) continue;
    if (*new_best > 0) {
      note(change, to_string(row.problem()), "the list", double{*old_best} / *new_best, tolerance);
    } else if (*old_best > 0) {
      change.slowdowns.push_back({to_string(row.problem()), "every config of the list that was tried fails"});
    }
  }
}

ListChange compare_tables(const Predictor* before, const Predictor* after, const EfficiencyMatrix* old_matrix,
                          const EfficiencyMatrix* new_matrix, double tolerance) {
  const std::vector<std::string> old_list = usual_list(before);
  const std::vector<std::string> new_list = usual_list(after);
  ListChange change{.old_size = old_list.size(), .new_size = new_list.size()};
  if (new_matrix != nullptr) compare_lists(*new_matrix, old_list, new_list, tolerance, change);
  if (before != nullptr && after != nullptr)
    compare_winners(before->ranker(), after->ranker(), tolerance, change);
  if (before != nullptr && old_matrix != nullptr) judge_dropped(*old_matrix, after, tolerance, change);
  return change;
}

}  // namespace tiletune
