#include "schemas/workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"
#include "schemas/flag_line.hpp"
#include "schemas/ops/named.hpp"

namespace tiletune {
namespace {

// A named problem's keys keep their case, and its values may look like flags.
std::optional<std::string_view> value_in_named_line(std::string_view line, std::string_view flag) {
  const std::vector<std::string_view> words = split_words(line);
  for (size_t next = 0; next + 1 < words.size() && words[next].front() != '#'; next += 2) {
    if (words[next] == flag) return words[next + 1];
  }
  return std::nullopt;
}

}  // namespace

double weight_of_line(std::string_view line) {
  for (const std::string_view flag : {"-weight", "-perf_priority"}) {
    const auto text = is_named_line(line) ? value_in_named_line(line, flag) : FlagLine(line).text(flag);
    if (!text) continue;
    const auto weight = to_real(*text);
    if (weight && is_digit(text->front()) && *weight <= kLargestWeight) return *weight;
    throw InputError(
        fmt::format("{} must be a number from 0 to {:g}, not {}", flag, kLargestWeight, excerpt(*text)));
  }
  return 1;
}

std::string weighted_line(std::string_view problem, double weight) {
  return fmt::format("{} -weight {}", problem, weight);
}

void Workload::add(const Problem& problem, double weight) {
  const auto [entry, is_new] = positions_.try_emplace(as_compiler_spells(problem), problems_.size());
  if (is_new) problems_.push_back({problem, 0});
  double& sum = problems_[entry->second].weight;
  sum = std::min(sum + weight, kLargestWeight);
}

void Workload::add_line(std::string_view line, std::string_view arch) {
  const std::vector<Problem> problems = expand_problem(line, arch);
  const double weight = weight_of_line(line);
  for (const Problem& problem : problems) add(problem, weight);
  if (problems.size() == 1) return;
  if (expanded_lines_++ == 0) first_expanded_line_ = line;
  expanded_problems_ += problems.size();
}

std::optional<std::string> Workload::note_on_expansions() const {
  if (expanded_lines_ == 0) return std::nullopt;
  return fmt::format(
      "omitted flags made {} problems of {} line{}, such as {}. An omitted type (-t) or transpose (-transA, "
      "-transQ, ...) stands for every value; give them all to tune one problem",
      expanded_problems_, expanded_lines_, expanded_lines_ == 1 ? "" : "s", excerpt(first_expanded_line_));
}

bool Workload::contains(const Problem& problem) const {
  return positions_.contains(as_compiler_spells(problem));
}

}  // namespace tiletune
