#include "db/train/gate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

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

std::string slower(std::string_view what, double ratio) {
  return fmt::format("{} {:.0f}% slower", what, 100 * (ratio - 1));
}

// What is known of two lists on one problem.
struct ListPair {
  double old_best = 0;
  double new_best = 0;
  size_t dropped_untimed = 0;  // Entries that only the old list has. One that both have favours neither.
  size_t new_untimed = 0;
  size_t new_size = 0;
};

void compare_on(const Problem& problem, const ListPair& pair, double tolerance, ListChange& change) {
  const auto add = [&](std::vector<Finding>& findings, FindingKind kind, std::string text) {
    findings.push_back({kind, to_string(problem), std::move(text)});
  };
  const double acceptable = pair.new_best * (1 + tolerance);
  if (pair.old_best <= acceptable) {
    // An untimed entry is at most as fast as the winner.
    if (pair.dropped_untimed == 0 || acceptable >= 1) return;
    add(change.undecided, FindingKind::old_entries_untimed,
        fmt::format("not judged: the list reaches {:.2f}, and {} of the dropped entries had no time",
                    pair.new_best, pair.dropped_untimed));
  } else if (pair.new_untimed > 0 && pair.new_untimed == pair.new_size) {
    add(change.undecided, FindingKind::new_entries_untimed, "not judged: no entry of the list was timed");
  } else if (pair.new_best == 0) {
    add(change.slowdowns, FindingKind::list_fails, "every config of the list that was tried fails");
  } else if (pair.new_untimed == 0) {
    add(change.slowdowns, FindingKind::list_slower, slower("the list is", pair.old_best / pair.new_best));
  } else {
    add(change.slowdowns, FindingKind::timed_entries_slower,
        fmt::format("{}, and {} had no time",
                    slower("the list's timed entries are", pair.old_best / pair.new_best), pair.new_untimed));
  }
}

void compare_winners(const Ranker& before, const Ranker& after, double tolerance, ListChange& change) {
  if (before.setup.method != after.setup.method) {
    change.methods = {before.setup.method, after.setup.method};
    return;
  }
  for (const RankerWinner& old : before.winners) {
    const RankerWinner* winner = after.winner_of(parse_problem(old.problem));
    if (winner == nullptr || old.nanoseconds <= 0) continue;
    if (const double ratio = winner->nanoseconds / old.nanoseconds; ratio > 1 + tolerance)
      change.slowdowns.push_back({FindingKind::winner_slower, old.problem, slower("the winner is", ratio)});
  }
}

// Both times of each comparison are old ones, so the timing method does not matter.
void judge_dropped(const EfficiencyMatrix& old_matrix, const Predictor* after, double tolerance,
                   ListChange& change) {
  const ConfigIndex index(*old_matrix.dataset);
  for (const EfficiencyRow& row : old_matrix.rows) {
    if (after != nullptr && after->ranker().winner_of(row.problem()) != nullptr) continue;
    const auto predicted =
        after != nullptr ? index.find(after->rank(row.problem())) : std::vector<uint32_t>();
    const auto timed = std::ranges::find_if(predicted, [&](uint32_t config) { return row.of(config) > 0; });
    if (timed == predicted.end()) {
      change.slowdowns.push_back({FindingKind::prediction_untimed, to_string(row.problem()),
                                  std::string(to_string(FindingKind::prediction_untimed))});
    } else if (const double ratio = 1 / row.of(*timed).value_or(1); ratio > 1 + tolerance) {
      change.slowdowns.push_back({FindingKind::prediction_slower, to_string(row.problem()),
                                  slower("no longer measured, and its prediction is", ratio)});
    }
  }
}

}  // namespace

std::string_view to_string(FindingKind kind) {
  constexpr std::array<std::string_view, 8> kTexts{
      "the list is slower",
      "every config of the list that was tried fails",
      "the list's timed entries are slower, and others had no time",
      "the winner is slower",
      "no longer measured, and its prediction is slower",
      "no longer measured, and no config now predicted has a time for it",
      "not judged, as dropped entries had no time",
      "not judged, as no entry of the list was timed"};
  return kTexts.at(static_cast<size_t>(kind));
}

void compare_lists(const EfficiencyMatrix& matrix, std::span<const std::string> before,
                   std::span<const std::string> after, double tolerance, ListChange& change) {
  std::vector<std::string> dropped(before.begin(), before.end());
  std::erase_if(dropped, [&](const std::string& entry) { return std::ranges::count(after, entry) > 0; });
  ListJudge old_judge(*matrix.dataset, before);
  ListJudge dropped_judge(*matrix.dataset, dropped);
  ListJudge new_judge(*matrix.dataset, after);
  const auto untimed = [](const Outcomes& outcomes) -> size_t {
    return std::ranges::count(outcomes, std::optional<float>());
  };
  for (const EfficiencyRow& row : matrix.rows) {
    const Outcomes old_times = old_judge.measured(row);
    const Outcomes outcomes = new_judge.outcomes(row);
    change.is_old_list_measured |= untimed(old_times) < old_times.size();
    compare_on(row.problem(),
               {.old_best = best_known(old_times),
                .new_best = best_known(outcomes),
                .dropped_untimed = untimed(dropped_judge.outcomes(row)),
                .new_untimed = untimed(outcomes),
                .new_size = outcomes.size()},
               tolerance, change);
  }
}

ListChange compare_tables(const Predictor* before, const Predictor* after, const EfficiencyMatrix* old_matrix,
                          const EfficiencyMatrix* new_matrix, double tolerance) {
  const std::vector<std::string> old_list = usual_list(before);
  const std::vector<std::string> new_list = usual_list(after);
  ListChange change{.old_size = old_list.size(), .new_size = new_list.size()};
  if (new_matrix != nullptr) {
    change.old_curve.add(*new_matrix, old_list);
    change.new_curve.add(*new_matrix, new_list);
    compare_lists(*new_matrix, old_list, new_list, tolerance, change);
  }
  if (before != nullptr && after != nullptr)
    compare_winners(before->ranker(), after->ranker(), tolerance, change);
  if (before != nullptr && old_matrix != nullptr) judge_dropped(*old_matrix, after, tolerance, change);
  return change;
}

}  // namespace tiletune
