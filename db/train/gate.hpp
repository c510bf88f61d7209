#pragma once

#include <span>
#include <string>
#include <vector>

#include "db/train/efficiency.hpp"

namespace tiletune {

struct Slowdown {
  std::string problem;
  std::string finding;  // Such as "the list is 7% slower".
};

// A comparison of the old and new versions of a list or table.
struct ListChange {
  std::string name;
  size_t old_size = 0;
  size_t new_size = 0;
  // One for each problem on which some config of that list was measured.
  std::vector<double> old_efficiencies;
  std::vector<double> new_efficiencies;
  std::vector<Slowdown> slowdowns;
  bool is_unjudged = false;  // The list shrinks, and none of its old entries was measured.
};

// Compares two lists on the matrix's problems, adding to `change`. `tolerance` is a fraction, such as 0.05.
void compare_lists(const EfficiencyMatrix& matrix, std::span<const std::string> before,
                   std::span<const std::string> after, double tolerance, ListChange& change);

// Also compares the winners' times. Problems that only `old_matrix` has are judged by what `after` predicts
// for them.
ListChange compare_tables(const Predictor* before, const Predictor* after, const EfficiencyMatrix* old_matrix,
                          const EfficiencyMatrix* new_matrix, double tolerance);

}  // namespace tiletune
