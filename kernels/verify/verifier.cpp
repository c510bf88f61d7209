#include "kernels/verify/verifier.hpp"

namespace tiletune {

Verdict Verifier::check(const Candidate& candidate, int launches) {
  poison_outputs();
  const Scratch scratch = workspace_.poisoned_scratch(candidate.scratch_bytes);
  for (int launch = 0; launch < launches; ++launch) candidate.launch(0, scratch, workspace_.stream());

  Verdict verdict = compare_outputs();
  bool strayed = false;
  for (const auto& fault : {stray_write(), workspace_.scratch_fault(candidate.scratch_bytes)}) {
    if (!fault) continue;
    verdict.fault = verdict.fault ? *fault + "; " + *verdict.fault : *fault;
    strayed = true;
  }
  // A stray write may have corrupted the inputs or reference, and later candidates would be blamed.
  if (strayed) make_inputs_and_reference();
  return verdict;
}

}  // namespace tiletune
