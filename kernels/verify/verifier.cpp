#include "kernels/verify/verifier.hpp"

#include "kernels/attention/verify/verifier.hpp"
#include "kernels/gemm/verify/verifier.hpp"

namespace tiletune {
namespace {

double bytes_of(const GemmProblem& gemm) {
  const auto matrix = [&gemm](double rows, double columns, DataType type) {
    return static_cast<double>(gemm.g) * rows * columns * size_of(type);
  };
  return matrix(gemm.m, gemm.k, gemm.a_type) + matrix(gemm.k, gemm.n, gemm.b_type) +
         matrix(gemm.m, gemm.n, gemm.out_type);
}

double bytes_of(const AttentionProblem& p) {
  const auto tensor = [&p](double heads, double rows, double columns, DataType type) {
    return static_cast<double>(p.g) * heads * rows * columns * size_of(type);
  };
  const int score_inputs = (p.with_scale ? 1 : 0) + (p.with_bias ? 1 : 0);
  return tensor(p.heads_q, p.seq_q, p.dim_qk, p.type) + tensor(p.heads_kv, p.seq_k, p.dim_qk, p.type) +
         tensor(p.heads_kv, p.seq_k, p.dim_v, p.value_type()) +
         tensor(p.heads_q, p.seq_q, p.dim_v, p.out_type) +
         score_inputs * tensor(p.heads_q, p.seq_q, p.seq_k, p.out_type);
}

}  // namespace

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
  // A kernel that wrote where it should not may have hit these too, and later candidates would be blamed.
  if (strayed) make_inputs_and_reference();
  return verdict;
}

std::unique_ptr<Verifier> make_verifier(Workspace& workspace, const Problem& problem, int copies) {
  if (const auto* attention = std::get_if<AttentionProblem>(&problem)) {
    return std::make_unique<AttentionVerifier>(workspace, *attention, AttentionSetup{}, copies);
  }
  return std::make_unique<GemmVerifier>(workspace, std::get<GemmProblem>(problem), GemmSetup{}, copies);
}

std::vector<KernelSource> dense_sources(const Target& target, const Problem& problem,
                                        std::string_view perfconfig) {
  if (const auto* attention = std::get_if<AttentionProblem>(&problem)) {
    return kernel_sources(target, *attention, parse_attention_config(perfconfig), dense_layout(*attention));
  }
  const auto& gemm = std::get<GemmProblem>(problem);
  return kernel_sources(target, gemm, parse_gemm_config(perfconfig), dense_layout(gemm));
}

double operand_bytes(const Problem& problem) {
  const auto* attention = std::get_if<AttentionProblem>(&problem);
  return attention != nullptr ? bytes_of(*attention) : bytes_of(std::get<GemmProblem>(problem));
}

}  // namespace tiletune
