#include "kernels/verify/harness.hpp"

#include "kernels/gemm_gemm/verify/verifier.hpp"

namespace tiletune {

// The products of the reference are the gemm's.
const OperationHarness GemmGemmKernels::harness{
    .op = gemm_gemm_op,
    .reference = {"gemm_gemm_rounding", "kernels/gemm_gemm/verify/rounding.hip"},
    .make_verifier = [](Workspace& workspace, const Problem& problem,
                        int copies) -> std::unique_ptr<Verifier> {
      return std::make_unique<GemmGemmVerifier>(workspace, problem.as<GemmGemmProblem>(), GemmGemmSetup{},
                                                copies);
    },
    .dense_kernels = dense_kernels_of<GemmGemmKernels, GemmGemmProblem>};

}  // namespace tiletune
