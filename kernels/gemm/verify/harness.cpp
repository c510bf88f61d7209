#include "kernels/verify/harness.hpp"

#include "kernels/gemm/kernels.hpp"
#include "kernels/gemm/verify/verifier.hpp"
#include "kernels/runtime/family_dispatch.hpp"

namespace tiletune {

const OperationHarness GemmKernels::harness{
    .op = gemm_op,
    .reference = {"gemm_reference", "kernels/gemm/verify/reference.hip"},
    .make_verifier = [](Workspace& workspace, const Problem& problem,
                        int copies) -> std::unique_ptr<Verifier> {
      return std::make_unique<GemmVerifier>(workspace, problem.as<GemmProblem>(), GemmSetup{}, copies);
    },
    .dense_kernels = dense_kernels_of<GemmKernels, GemmProblem>};

}  // namespace tiletune
