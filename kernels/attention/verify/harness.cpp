#include "kernels/verify/harness.hpp"

#include "kernels/attention/kernels.hpp"
#include "kernels/attention/verify/verifier.hpp"
#include "kernels/runtime/family_dispatch.hpp"

namespace tiletune {
namespace {

double bytes_with_whole_pages(const Problem& problem) {
  AttentionProblem stored = problem.as<AttentionProblem>();
  if (stored.is_paged())
    stored.seq_k = dense_layout(stored).sequences.key_tokens / stored.g * stored.page_size;
  return work_of(stored).bytes;
}

}  // namespace

const OperationHarness AttentionKernels::harness{
    .op = attention_op,
    .reference = {"attention_reference", "kernels/attention/verify/reference.hip"},
    .make_verifier = [](Workspace& workspace, const Problem& problem,
                        int copies) -> std::unique_ptr<Verifier> {
      return std::make_unique<AttentionVerifier>(workspace, problem.as<AttentionProblem>(), AttentionSetup{},
                                                 copies);
    },
    .dense_kernels = dense_kernels_of<AttentionKernels, AttentionProblem>,
    .operand_bytes = bytes_with_whole_pages};

}  // namespace tiletune
