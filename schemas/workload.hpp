#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schemas/problem.hpp"

// Problems with weights. A weight says how often a problem runs, and is no part of it.
namespace tiletune {

// Sums stop here too, so that a weight that is printed always reads back.
inline constexpr double kLargestWeight = 1e15;

struct WeightedProblem {
  Problem problem;
  double weight = 1;

  bool operator==(const WeightedProblem&) const = default;
};

// The line's -weight, or else its -perf_priority, or else 1. Throws InputError.
double weight_of_line(std::string_view line);

// The problem's text followed by -weight.
std::string weighted_line(std::string_view problem, double weight);

// Distinct problems, in the order in which they first came.
class Workload {
 public:
  // Repeats add up.
  void add(const Problem& problem, double weight = 1);
  // Adds the problems that `expand_problem` gives, each with the line's weight.
  void add_line(std::string_view line, std::string_view arch = {});
  bool contains(const Problem& problem) const;

  const std::vector<WeightedProblem>& problems() const { return problems_; }

  // Says so if lines stood for several problems each, since they omit a type or a transpose.
  std::optional<std::string> note_on_expansions() const;

 private:
  std::map<Problem, size_t> positions_;
  std::vector<WeightedProblem> problems_;
  size_t expanded_lines_ = 0;
  size_t expanded_problems_ = 0;
  std::string first_expanded_line_;
};

}  // namespace tiletune
