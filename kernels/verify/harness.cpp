#include "kernels/verify/harness.hpp"

#include <stdexcept>

#include "kernels/operations.hpp"

namespace tiletune {
namespace {

template <class... Kernels>
std::vector<const OperationHarness*> harnesses_of(TypeList<Kernels...> /*operations*/) {
  return {&Kernels::harness...};
}

std::vector<const OperationHarness*>& harness_list() {
  static std::vector<const OperationHarness*> list = harnesses_of(BuiltinOperations());
  return list;
}

const OperationHarness& harness_for(const Problem& problem) {
  for (const OperationHarness* harness : harness_list()) {
    if (harness->op() == op_of(problem)) return *harness;
  }
  throw std::logic_error("no built-in kernel takes " + to_string(problem));
}

}  // namespace

std::span<const OperationHarness* const> operation_harnesses() { return harness_list(); }

void add_operation_harness(const OperationHarness& harness) { harness_list().push_back(&harness); }

double operand_bytes(const Problem& problem) {
  const OperationHarness& harness = harness_for(problem);
  return harness.operand_bytes == nullptr ? work_of(problem).bytes : harness.operand_bytes(problem);
}

std::unique_ptr<Verifier> make_verifier(Workspace& workspace, const Problem& problem, int copies) {
  return harness_for(problem).make_verifier(workspace, problem, copies);
}

DenseKernels dense_kernels(const Target& target, const Problem& problem, std::string_view perfconfig) {
  return harness_for(problem).dense_kernels(target, problem, perfconfig);
}

}  // namespace tiletune
