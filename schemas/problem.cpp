#include "schemas/problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "base/error.hpp"
#include "schemas/operation.hpp"
#include "schemas/ops/named.hpp"
#include "schemas/ops/problem_line.hpp"

namespace tiletune {
namespace {

std::vector<Problem> problems_of_line(ProblemLine line) {
  const std::span<const Op> all = operations();
  // Gemm is first, and takes any line.
  const Op op = *std::find_if(all.rbegin(), all.rend(), [&](Op each) { return each->recognizes(line); });
  std::vector<Problem> problems = op->parse(line);
  // These are no part of any problem.
  line.text("-perf_config");
  line.size("-perf_priority", 0, 0);
  line.text("-weight");
  line.finish(to_string(op));
  return problems;
}

std::vector<Problem> samples(const std::vector<std::string_view>& sizes, DataType type, bool expands) {
  std::vector<Problem> problems;
  if (!is_input_type(type)) return problems;
  for (const std::string_view each : sizes) {
    const std::string line = fmt::format("-t {} {}", to_string(type), each);
    std::ranges::move(problems_of_line({line, expands, {}}), std::back_inserter(problems));
  }
  return problems;
}

}  // namespace

Problem::Problem() {
  static const auto none = std::make_shared<const Value>();
  value_ = none;
}

Problem::Problem(Op op, std::any details) {
  const auto value = std::make_shared<Value>(Value{op, std::move(details)});
  value_ = value;
  value->text = op->text(*this);
}

Problem Problem::unknown(Op op, std::string text) {
  return Problem(Value{.op = op, .text = std::move(text)});
}

std::strong_ordering Problem::operator<=>(const Problem& other) const {
  if (value_->op != other.value_->op) return value_->op <=> other.value_->op;
  if (is_known(*this) && is_known(other)) return value_->op->compare(*this, other);
  return std::pair(is_known(*this), value_->text) <=> std::pair(is_known(other), other.value_->text);
}

Problem parse_problem(std::string_view line) {
  if (is_named_line(line)) return parse_named_line(line);
  return problems_of_line({line, false, {}}).front();
}

std::vector<Problem> expand_problem(std::string_view line, std::string_view arch) {
  if (is_named_line(line)) return {parse_named_line(line)};
  return problems_of_line({line, true, arch});
}

std::optional<Problem> stored_problem(std::string_view text) {
  try {
    return parse_problem(text);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::optional<Problem> stored_problem(std::string_view text, Op op) {
  std::optional<Problem> problem = stored_problem(text);
  return problem && op_of(*problem) == op ? std::move(problem) : std::nullopt;
}

const std::string& to_string(const Problem& problem) { return problem.value_->text; }
Op op_of(const Problem& problem) { return problem.value_->op; }
bool is_known(const Problem& problem) { return problem.value_->details.has_value(); }

Work work_of(const Problem& problem) { return op_of(problem)->work(problem); }
double flops(const Problem& problem) { return work_of(problem).flops; }
Attributes attributes_of(const Problem& problem) { return op_of(problem)->attributes(problem); }
DataType input_type(const Problem& problem) { return op_of(problem)->input_type(problem); }
Fusion fusion_of(const Problem& problem) { return op_of(problem)->fusion(problem); }

Problem with_types(const Problem& problem, const TypeMap& replace) {
  return is_known(problem) ? op_of(problem)->with_types(problem, replace) : problem;
}

Problem on_arch(const Problem& problem, std::string_view arch) {
  return with_types(problem, [arch](DataType type) { return on_arch(type, arch); });
}

std::optional<Problem> merge_twin(const Problem& problem) {
  Problem twin = with_types(problem, [](DataType type) {
    if (size_of(type) != 2) return type;
    return type == DataType::f16 ? DataType::bf16 : DataType::f16;
  });
  return twin == problem ? std::nullopt : std::optional(std::move(twin));
}

std::vector<Problem> synonyms_of(const Problem& problem) {
  return is_known(problem) ? op_of(problem)->synonyms(problem) : std::vector<Problem>();
}

std::optional<Problem> plain_form_of(const Problem& problem) {
  return is_known(problem) ? op_of(problem)->plain_form(problem) : std::nullopt;
}

Problem as_compiler_spells(const Problem& problem) {
  const std::vector<Problem> synonyms = synonyms_of(problem);
  return synonyms.empty() ? problem : synonyms.front();
}

std::vector<Problem> typical_problems(Op op, DataType type) {
  return samples(op->facts.typical_sizes, type, false);
}

std::vector<Problem> extreme_problems(Op op, DataType type) {
  return samples(op->facts.extreme_sizes, type, true);
}

}  // namespace tiletune
