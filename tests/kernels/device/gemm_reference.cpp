#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "kernels/gemm/verify/host_reference.hpp"
#include "schemas/ops/gemm.hpp"
#include "tests/kernels/device/mirror.hpp"
#include "tests/kernels/device/tested_device.hpp"

namespace tiletune::testing {
namespace {

double by_definition(const verify::GemmReferenceParams& p, int64_t batch, int64_t row, int64_t column) {
  const auto at = [batch](const verify::Tensor& tensor, int64_t i, int64_t j) {
    return load(tensor, offset_of(tensor, batch, 0, i, j));
  };
  double sum = 0;
  for (int64_t k = 0; k < p.a.columns; ++k) sum += at(p.a, row, k) * at(p.b, column, k);
  if (p.scale_a != nullptr) sum *= p.scale_a[p.row_scales * (batch * p.a.rows + row)];
  if (p.scale_b != nullptr) sum *= p.scale_b[p.row_scales * (batch * p.b.rows + column)];
  const double value = p.alpha * sum + (p.beta == 0 ? 0 : p.beta * at(p.c, row, column));
  if (p.out == verify::Element::i32) return static_cast<int32_t>(static_cast<int64_t>(value));
  return p.out == verify::Element::i8 ? std::clamp(value, -128.0, 127.0) : value;
}

void expect_agreement(const GemmProblem& problem, const GemmSetup& setup) {
  SCOPED_TRACE(to_string(Problem(problem)));
  const GemmVerifier verifier(tested_workspace(), problem, setup);
  verify::GemmReferenceParams params = verifier.reference_params();
  const int64_t count = problem.g * problem.m * problem.n;
  Mirror mirror(tested_workspace());
  const unsigned* on_device = mirror.of(params.reference, count);
  for (verify::Tensor* tensor : {&params.a, &params.b, &params.c}) *tensor = mirror.of(*tensor);
  params.scale_a = mirror.of(params.scale_a, params.row_scales != 0 ? problem.g * problem.m : 1);
  params.scale_b = mirror.of(params.scale_b, params.row_scales != 0 ? problem.g * problem.n : 1);
  std::vector<unsigned> on_host(count);
  params.reference = on_host.data();
  host_reference(params);

  const bool exact = problem.out_type == DataType::i32;
  const auto value = [exact](unsigned bits) {
    return to_double(exact ? verify::Element::i32 : verify::Element::f32, bits);
  };
  constexpr int kDefinitionStride = 211;
  int64_t zeros = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double expected = value(on_host[i]);
    const double one_step = exact ? 0 : 0x1p-23 * std::abs(expected) + 1e-12;
    zeros += expected == 0 ? 1 : 0;
    ASSERT_NEAR(value(on_device[i]), expected, one_step) << "element " << i;
    if (i % kDefinitionStride != 0) continue;
    const int64_t line = i / problem.n;
    ASSERT_NEAR(by_definition(params, line / problem.m, line % problem.m, i % problem.n), expected, one_step)
        << i;
  }
  EXPECT_LT(zeros, count / 10);
}

TEST(GemmReference, AgreesWithTheHostAndTheDefinition) {
  uint64_t seed = 0;
  for (GemmProblem kind : gemm_kinds()) {
    kind.trans_a = ++seed % 2 == 0;
    kind.trans_b = seed / 2 % 2 == 0;
    const GemmProblem problem = sized(kind, 2, seed % 3 == 0 ? 131 : 20, seed % 3 == 1 ? 259 : 33, 75);
    expect_agreement(problem, random_setup(problem, Padding::odd, seed));
  }
}

}  // namespace
}  // namespace tiletune::testing
