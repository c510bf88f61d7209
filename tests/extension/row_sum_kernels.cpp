// Verifies the toy's kernels, and adds the toy to the program that links this file.

#include <algorithm>
#include <cmath>

#include "kernels/verify/harness.hpp"
#include "schemas/operation.hpp"
#include "tests/extension/row_sum.hpp"

namespace tiletune::toy {
namespace {

// The inputs are small whole numbers, so a sum is exact in any order.
class RowSumVerifier final : public Verifier {
 public:
  RowSumVerifier(Workspace& workspace, const RowSumProblem& problem)
      : Verifier(workspace, 1),
        problem_(problem),
        matrix_(problem.rows * problem.width),
        sums_(problem.rows) {
    make_inputs_and_reference();
  }

  Candidate bind(std::string_view perfconfig) const override {
    const std::shared_ptr launcher =
        FamilyDispatch<RowSumKernels>::prepare(workspace().device(), problem_, perfconfig, RowSumLayout());
    return {.launch =
                [this, launcher](int /*copy*/, const Scratch& scratch, Stream stream) {
                  launcher->launch({matrix_.data(), sums_.data()}, scratch, stream);
                },
            .memory = {std::as_bytes(std::span(matrix_))}};
  }

 private:
  void make_inputs_and_reference() override {
    reference_.assign(problem_.rows, 0);
    for (size_t index = 0; index < matrix_.size(); ++index) {
      const float value = matrix_[index] = static_cast<float>(index * index % 7 + 1);
      reference_[index / problem_.width] += problem_.squares ? value * value : value;
    }
  }

  void poison_outputs() override { std::ranges::fill(sums_, NAN); }
  Verdict compare_outputs() override { return sums_ == reference_ ? Verdict() : Verdict{"a sum is wrong"}; }
  std::optional<std::string> stray_write() const override { return std::nullopt; }

  RowSumProblem problem_;
  std::vector<float> matrix_;
  mutable std::vector<float> sums_;
  std::vector<float> reference_;
};

const OperationSpace kSpace{.op = row_sum_op(),
                            .v1_fields = {"block_m", "block_n", "block_k"},
                            .families = erase_types(RowSumKernels::Families()),
                            .why_declined = [](const Problem& problem) -> std::optional<std::string> {
                              if (input_type(problem) != DataType::f32) return "the toy sums only f32";
                              return std::nullopt;
                            }};

const OperationHarness kHarness{.op = row_sum_op,
                                .make_verifier = [](Workspace& workspace, const Problem& problem,
                                                    int /*copies*/) -> std::unique_ptr<Verifier> {
                                  return std::make_unique<RowSumVerifier>(workspace,
                                                                          problem.as<RowSumProblem>());
                                },
                                .dense_kernels = dense_kernels_of<RowSumKernels, RowSumProblem>};

[[maybe_unused]] const bool kIsAdded = [] {
  add_operation(row_sum_op());
  add_operation_space(kSpace);
  add_operation_harness(kHarness);
  return true;
}();

}  // namespace
}  // namespace tiletune::toy
