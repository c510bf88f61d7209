#include <fmt/format.h>

#include "schemas/operation.hpp"
#include "schemas/ops/problem_line.hpp"
#include "tests/extension/row_sum.hpp"

namespace tiletune::toy {
namespace {

class RowSumOperation final : public OperationOf<RowSumProblem> {
 public:
  RowSumOperation()
      : OperationOf({.name = "row_sum",
                     .typical_sizes = {"-rows 512 -width 512", "-rows 1 -width 4096"},
                     .extreme_sizes = {"-rows 1 -width 1", "-rows 70001 -width 70001"}}) {}

 private:
  bool recognizes(const FlagLine& line) const override { return line.has("-width"); }

  std::vector<Problem> parse(ProblemLine& line) const override {
    std::vector problems{RowSumProblem{.rows = line.size("-rows"), .width = line.size("-width")}};
#ifdef LATER_RELEASE
    problems[0].squares = line.boolean("-squares").value_or(false);
#endif
    vary(problems, line.input_types({DataType::f32, DataType::f16}),
         [](RowSumProblem& problem, TypePair types) { problem.type = types.first; });
    return {problems.begin(), problems.end()};
  }

  std::string text_of(const RowSumProblem& problem) const override {
    return fmt::format("-t {} -rows {} -width {}{}", to_string(problem.type), problem.rows, problem.width,
                       problem.squares ? " -squares true" : "");
  }

  DataType input_type_of(const RowSumProblem& problem) const override { return problem.type; }
  void replace_types(RowSumProblem& problem, const TypeMap& replace) const override {
    problem.type = replace(problem.type);
  }

  Work work_of(const RowSumProblem& problem) const override {
    const auto rows = static_cast<double>(problem.rows);
    const auto width = static_cast<double>(problem.width);
    return {.flops = rows * width,
            .bytes = rows * (width + 1) * size_of(problem.type),
            .rows = rows,
            .depth = width};
  }

  Attributes attributes_of(const RowSumProblem& problem) const override {
    return {size_attribute("rows", problem.rows, 1),
            size_attribute("width", problem.width, 1, Attribute::kFixedByLayer),
            label_attribute("squares", problem.squares, 1)};
  }
};

}  // namespace

Op row_sum_op() {
  static const RowSumOperation operation;
  return Op(operation);
}

}  // namespace tiletune::toy
