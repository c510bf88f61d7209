#include "kernels/verify/harness.hpp"

#include "kernels/attention/kernels.hpp"
#include "kernels/attention/verify/verifier.hpp"
#include "kernels/runtime/family_dispatch.hpp"

namespace tiletune {

const OperationHarness AttentionKernels::harness{
    .op = attention_op,
    .reference = {"attention_reference", "kernels/attention/verify/reference.hip"},
    .make_verifier = [](Workspace& workspace, const Problem& problem,
                        int copies) -> std::unique_ptr<Verifier> {
      return std::make_unique<AttentionVerifier>(workspace, problem.as<AttentionProblem>(), AttentionSetup{},
                                                 copies);
    },
    .dense_kernels = dense_kernels_of<AttentionKernels, AttentionProblem>};

}  // namespace tiletune
