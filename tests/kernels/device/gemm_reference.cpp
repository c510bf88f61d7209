#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <numbers>

#include "kernels/gemm/verify/host_reference.hpp"
#include "schemas/ops/gemm.hpp"
#include "tests/kernels/device/mirror.hpp"
#include "tests/kernels/device/tested_device.hpp"

namespace tiletune::testing {
namespace {

double by_library(Activation activation, double x) {
  switch (activation) {
    case Activation::relu:
      return std::max(x, 0.0);
    case Activation::gelu:
      return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Activation::gelu_tanh:
      return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
    case Activation::silu:
      return x / (1 + std::exp(-x));
    default:
      return x;
  }
}

double by_definition(const GemmProblem& problem, const GemmSetup& setup, const verify::GemmReferenceParams& p,
                     int64_t batch, int64_t row, int64_t column) {
  const auto at = [](const verify::Tensor& tensor, int64_t matrix, int64_t i, int64_t j) {
    return load(tensor, offset_of(tensor, matrix, 0, i, j));
  };
  const bool in_blocks = problem.scales == Scales::block;
  const auto scale = [&](const verify::Tensor& scales, int64_t matrix, int64_t line, int64_t k) {
    return scales.data == nullptr ? 1
                                  : load(scales, offset_of(scales, matrix, line, in_blocks ? k / 128 : 0, 0));
  };
  const int64_t b_matrix = problem.is_grouped()
                               ? std::ranges::upper_bound(setup.group_ends, row) - setup.group_ends.begin()
                               : batch;
  const auto linear = [&](int64_t j) {
    double sum = 0;
    for (int64_t k = 0; k < problem.k; ++k) {
      sum += at(p.a.values, batch, row, k) * scale(p.a.scales, batch, row, k) *
             at(p.b.values, b_matrix, j, k) * scale(p.b.scales, b_matrix, in_blocks ? j / 128 : j, k);
    }
    return p.alpha * sum + (problem.epilogue.bias ? at(p.bias, b_matrix, 0, j) : 0);
  };
  double value = by_library(problem.epilogue.activation, linear(column));
  if (problem.epilogue.gated) value *= static_cast<float>(linear(column + problem.n / 2));
  if (p.beta != 0) value += p.beta * at(p.c, batch, row, column);
  if (p.out == verify::Element::i32) return static_cast<int32_t>(static_cast<int64_t>(value));
  return p.out == verify::Element::i8 ? std::clamp(value, -128.0, 127.0) : value;
}

void expect_agreement(const GemmProblem& problem, const GemmSetup& setup) {
  SCOPED_TRACE(to_string(Problem(problem)));
  const GemmVerifier verifier(tested_workspace(), problem, setup);
  verify::GemmReferenceParams params = verifier.reference_params();
  const int64_t columns = problem.out_columns();
  const int64_t count = problem.g * problem.m * columns;
  Mirror mirror(tested_workspace());
  const unsigned* on_device = mirror.of(params.reference, count);
  for (verify::Tensor* tensor :
       {&params.a.values, &params.a.scales, &params.b.values, &params.b.scales, &params.bias, &params.c})
    *tensor = mirror.of(*tensor);
  std::vector<unsigned> on_host(count);
  params.reference = on_host.data();
  for (const verify::GemmReferenceParams& part : verifier.reference_parts(params)) host_reference(part);

  const bool exact = problem.out_type == DataType::i32;
  const auto value = [exact](unsigned bits) {
    return to_double(exact ? verify::Element::i32 : verify::Element::f32, bits);
  };
  constexpr int kDefinitionStride = 211;
  int64_t zeros = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double expected = value(on_host[i]);
    const double one_step = exact ? 0 : 0x1p-23 * std::abs(expected) + 1e-10;
    zeros += expected == 0 ? 1 : 0;
    ASSERT_NEAR(value(on_device[i]), expected, one_step) << "element " << i;
    if (i % kDefinitionStride != 0) continue;
    const int64_t line = i / columns;
    ASSERT_NEAR(
        by_definition(problem, verifier.setup(), params, line / problem.m, line % problem.m, i % columns),
        expected, one_step)
        << i;
  }
  EXPECT_LT(zeros, problem.epilogue.activation == Activation::relu ? count * 2 / 3 : count / 10);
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

TEST(GemmReference, OfEachFormAgreesWithTheHostAndTheDefinition) {
  uint64_t seed = 0;
  for (GemmProblem kind : gemm_forms()) {
    kind.groups = std::min<int64_t>(kind.groups, 3);
    const GemmProblem problem = sized(kind, 2, 20, kind.scales == Scales::block ? 150 : 66, 135);
    expect_agreement(problem, random_setup(problem, Padding::odd, ++seed));
  }
}

}  // namespace
}  // namespace tiletune::testing
