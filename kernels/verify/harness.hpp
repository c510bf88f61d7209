#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/runtime/family_dispatch.hpp"
#include "kernels/verify/verifier.hpp"

namespace tiletune {

// The kernels that a config compiles to for dense operands, which is the layout that sweeps time.
struct DenseKernels {
  std::vector<KernelSource> sources;  // The main kernel first. There are none on the CPU.
  int shared_bytes = 0;               // Per block of the main kernel.
};

// How a sweep runs and verifies one operation's built-in kernels. It is never given a problem that they
// decline.
struct OperationHarness {
  Op (*op)();
  ToolKernel reference;  // Computes the right result on a GPU. Empty if the kernels run only on the host.
  std::unique_ptr<Verifier> (*make_verifier)(Workspace&, const Problem&, int copies);
  DenseKernels (*dense_kernels)(const Target&, const Problem&, std::string_view perfconfig);
  // Only where a verifier's operands take more memory than the kernel touches.
  double (*operand_bytes)(const Problem&) = nullptr;
};

// For an operation whose `dense_layout(problem)` gives the layout that a sweep times.
template <class Kernels, class ProblemType>
DenseKernels dense_kernels_of(const Target& target, const Problem& problem, std::string_view perfconfig) {
  const auto& details = problem.as<ProblemType>();
  return FamilyDispatch<Kernels>::if_launchable(
      target, details, perfconfig, dense_layout(details), [&](const auto& plan, const auto&... arguments) {
        return DenseKernels{plan.sources(target, arguments...),
                            plan.shared_bytes != nullptr ? plan.shared_bytes(target, arguments...) : 0};
      });
}

// The harnesses of the operations in kernels/operations.hpp, and any that were added.
std::span<const OperationHarness* const> operation_harnesses();

// For a program that links tiletune with kernels of its own. Call it before any thread starts.
void add_operation_harness(const OperationHarness& harness);

// These dispatch to the harness of the problem's operation.
double operand_bytes(const Problem& problem);  // Of one copy.
std::unique_ptr<Verifier> make_verifier(Workspace& workspace, const Problem& problem, int copies);
DenseKernels dense_kernels(const Target& target, const Problem& problem, std::string_view perfconfig);

}  // namespace tiletune
