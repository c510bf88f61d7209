#include <cmath>

#include "kernels/attention/verify/host_reference.hpp"
#include "schemas/ops/attention.hpp"
#include "tests/kernels/device/mirror.hpp"
#include "tests/kernels/device/tested_device.hpp"

namespace tiletune::testing {
namespace {

void expect_close(const float* got, const std::vector<float>& expected) {
  for (size_t i = 0; i < expected.size(); ++i) {
    if (got[i] == expected[i]) continue;
    ASSERT_NEAR(got[i], expected[i], 0x1p-23 * std::abs(expected[i]) + 1e-10) << "element " << i;
  }
}

void expect_agreement(const AttentionProblem& problem, const AttentionSetup& setup) {
  SCOPED_TRACE(to_string(Problem(problem)));
  const AttentionVerifier verifier(tested_workspace(), problem, setup);
  const verify::AttentionReferenceParams device = verifier.reference_params();
  verify::AttentionReferenceParams host = device;
  Mirror mirror(tested_workspace());
  for (verify::Tensor* tensor : {&host.q, &host.k, &host.v, &host.score_scale, &host.bias, &host.mask})
    *tensor = mirror.of(*tensor);
  host.sequences = verifier.plan().sequences.data();
  host.pages = mirror.of(host.pages, std::ssize(verifier.plan().pages));
  host.sinks = mirror.of(host.sinks, problem.heads_q);
  host.row_of_slot = verifier.plan().row_of_slot.data();
  std::vector<float> out(verifier.slots() * problem.dim_v);
  std::vector<float> lse(verifier.slots());
  std::vector<float> weight_norm(verifier.slots());
  host.out = out.data();
  host.lse = lse.data();
  host.weight_norm = weight_norm.data();
  host_reference(host);

  expect_close(mirror.of(device.out, std::ssize(out)), out);
  expect_close(mirror.of(device.lse, verifier.slots()), lse);
  expect_close(mirror.of(device.weight_norm, verifier.slots()), weight_norm);
}

TEST(AttentionReference, AgreesWithTheHost) {
  uint64_t seed = 0;
  for (AttentionProblem problem : attention_kinds()) {
    ++seed;
    problem = sized(problem, seed % 2 == 0 ? 45 : 7, seed % 3 == 0 ? 20 : 110);
    problem.g = problem.heads_kv = 2;
    problem.heads_q = 4;
    problem.dim_qk = 37;
    problem.dim_v = seed % 4 == 0 ? 131 : 24;
    problem.causal = problem.trans_v = seed % 2 == 0;
    problem.with_bias = problem.trans_q = seed % 3 != 0;
    problem.with_scale = problem.trans_k = seed > 4;
    problem.sliding_window = seed % 4 == 1 ? 30 : 0;
    if (seed > 2) problem.causal_align = CausalAlign::bottom;
    AttentionSetup setup = random_setup(problem, Padding::odd, seed);
    setup.masking_bias = seed == 2;
    if (seed == 4) setup.most_reference_flops = 1;
    expect_agreement(problem, setup);
  }
}

TEST(AttentionReference, AgreesWithTheHostOnEveryForm) {
  uint64_t seed = 0;
  for (const char* form :
       {"-packed true -causal true -sinks true", "-page_size 16 -kv_datatype e4m3 -softcap true",
        "-page_size 32 -shared_kv true -sliding_window_size 20",
        "-mask true -with-attn-bias true -softcap true -sinks true"}) {
    const AttentionProblem problem =
        attention_from(std::string("-g 3 -seq_len_q 14 -seq_len_k 40 -num_heads_q 6 -num_heads_kv 2 "
                                   "-head_dim_qk 37 -head_dim_v 24 ") +
                       form);
    AttentionSetup setup = random_setup(problem, Padding::odd, ++seed);
    if (seed == 1) setup.most_reference_flops = 1;
    setup.masking_bias = true;  // The first row then has only its sink.
    expect_agreement(problem, setup);
  }
}

TEST(AttentionReference, HasAPeakedSoftmax) {
  constexpr int64_t kKeys = 1024;
  const AttentionVerifier verifier(tested_workspace(), sized({.dim_qk = 64, .dim_v = 16}, 32, kKeys), {});
  Mirror mirror(tested_workspace());
  const float* norms = mirror.of(verifier.reference_params().weight_norm, verifier.slots());
  for (int64_t slot = 0; slot < verifier.slots(); ++slot) {
    const double keys_that_count = 1 / (norms[slot] * norms[slot]);
    EXPECT_LT(keys_that_count, kKeys / 8);
  }
}

}  // namespace
}  // namespace tiletune::testing
