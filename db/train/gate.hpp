#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "db/train/curve.hpp"

namespace tiletune {

enum class FindingKind {
  list_slower,
  list_fails,
  timed_entries_slower,
  winner_slower,
  prediction_slower,
  prediction_untimed,
  // Too little was timed to tell whether these problems get slower.
  old_entries_untimed,
  new_entries_untimed,
};

// What holds for all problems with such a finding, such as "the list is slower".
std::string_view to_string(FindingKind kind);

struct Finding {
  FindingKind kind = FindingKind::list_slower;
  std::string problem;
  std::string text;  // Such as "the list is 7% slower".
};

// A comparison of the old and new versions of a list or table.
struct ListChange {
  std::string name;
  size_t old_size = 0;
  size_t new_size = 0;
  // Both are by the new measurements.
  Curve old_curve{old_size};
  Curve new_curve{new_size};
  std::vector<Finding> slowdowns;
  std::vector<Finding> undecided;  // These do not stop a change.
  bool is_old_list_measured = false;
  bool is_unjudged = false;  // The list shrinks, and none of its old entries was measured.
  // The old and the new timing method, if they differ. The winners' times were then not compared.
  std::optional<std::pair<std::string, std::string>> methods;
};

// Compares two lists on each of the matrix's problems, and adds the findings to `change`. `tolerance` is a
// fraction, such as 0.05.
void compare_lists(const EfficiencyMatrix& matrix, std::span<const std::string> before,
                   std::span<const std::string> after, double tolerance, ListChange& change);

// Also makes the curves, and compares the winners' times. Problems that only `old_matrix` has are judged by
// what `after` predicts for them.
ListChange compare_tables(const Predictor* before, const Predictor* after, const EfficiencyMatrix* old_matrix,
                          const EfficiencyMatrix* new_matrix, double tolerance);

}  // namespace tiletune
