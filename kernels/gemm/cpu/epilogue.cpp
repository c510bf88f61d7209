#include "kernels/gemm/cpu/epilogue.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace tiletune::cpu {
namespace {

uint32_t wrapped(float whole) { return static_cast<uint32_t>(static_cast<int64_t>(whole)); }

void activate(Activation activation, int count, float* values) {
  constexpr float kRootOfHalf = std::numbers::sqrt2_v<float> / 2;
  constexpr float kTanhSlope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  const auto each = [=](auto function) { std::transform(values, values + count, values, function); };
  switch (activation) {
    case Activation::none:
      return;
    case Activation::relu:
      return each([](float x) { return x < 0 ? 0 : x; });
    case Activation::gelu:
      return each([](float x) { return 0.5F * x * std::erfc(-kRootOfHalf * x); });
    // (1 + tanh(u)) / 2 is 1 / (1 + e^(-2u)).
    case Activation::gelu_tanh:
      return each([](float x) { return x / (1 + std::exp(-kTanhSlope * x * (1 + 0.044715F * x * x))); });
    case Activation::silu:
      return each([](float x) { return x / (1 + std::exp(-x)); });
  }
}

}  // namespace

RowEpilogue::RowEpilogue(const GemmProblem& problem, const GemmLayout& layout, const GemmOperands& operands,
                         float* buffer)
    : problem_(problem),
      layout_(layout),
      operands_(operands),
      scale_a_(scale_a_layout(problem, layout)),
      scale_b_(scale_b_layout(problem, layout)),
      applies_scales_(problem.is_scaled() && problem.scales != Scales::block),
      element_bytes_(size_of(problem.out_type)),
      widen_(problem.out_type == DataType::i32 ? nullptr : widener(problem.out_type)),
      narrow_(problem.out_type == DataType::i32 ? nullptr : narrower(problem.out_type)),
      buffer_(buffer) {}

void RowEpilogue::apply_linear(const RowPart& part, float* sums) const {
  const int columns = part.columns;
  float factor = operands_.alpha;
  if (applies_scales_ && operands_.scale_a != nullptr)
    factor *= operands_.scale_a[part.batch * scale_a_.batch_stride + part.row * scale_a_.line_stride];
  const bool has_scale_b = applies_scales_ && operands_.scale_b != nullptr;
  const int64_t first = part.b_matrix * scale_b_.batch_stride + part.column * scale_b_.line_stride;
  if (const int64_t stride = scale_b_.line_stride; has_scale_b && stride != 0) {
    const float* scales = operands_.scale_b + first;
    for (int i = 0; i < columns; ++i) sums[i] *= factor * scales[i * stride];
  } else {
    if (has_scale_b) factor *= operands_.scale_b[first];
    if (factor != 1) std::transform(sums, sums + columns, sums, [factor](float sum) { return factor * sum; });
  }
  if (problem_.epilogue.bias) {
    const int64_t offset = (part.b_matrix * layout_.bias_stride + part.column) * element_bytes_;
    add(static_cast<const std::byte*>(operands_.bias) + offset, 1, columns, sums);
  }
}

void RowEpilogue::store(const RowPart& part, float* gates, const float* values) const {
  const int columns = part.columns;
  activate(problem_.epilogue.activation, columns, gates);
  if (problem_.epilogue.gated) {
    for (int i = 0; i < columns; ++i) gates[i] *= values[i];
  }
  if (const void* c = c_at(part)) add(c, operands_.beta, columns, gates);
  narrow_(gates, columns, d_at(part));
}

void RowEpilogue::store_exact(const RowPart& part, const float* sums) const {
  const uint32_t alpha = wrapped(operands_.alpha);
  const uint32_t beta = wrapped(operands_.beta);
  const auto* c = static_cast<const uint32_t*>(c_at(part));
  auto* d = static_cast<uint32_t*>(d_at(part));
  const int columns = part.columns;
  for (int i = 0; i < columns; ++i)
    d[i] = alpha * std::bit_cast<uint32_t>(sums[i]) + (c != nullptr ? beta * c[i] : 0);
}

int64_t RowEpilogue::byte_offset(const RowPart& part, const MatrixLayout& layout) const {
  return (part.batch * layout.batch_stride + part.row * layout.ld + part.column) * element_bytes_;
}

const void* RowEpilogue::c_at(const RowPart& part) const {
  if (!layout_.c || operands_.beta == 0) return nullptr;
  return static_cast<const std::byte*>(operands_.c) + byte_offset(part, *layout_.c);
}

void* RowEpilogue::d_at(const RowPart& part) const {
  return static_cast<std::byte*>(operands_.d) + byte_offset(part, layout_.d);
}

void RowEpilogue::add(const void* addends, float factor, int count, float* sums) const {
  widen_(addends, count, buffer_);
  for (int i = 0; i < count; ++i) sums[i] += factor * buffer_[i];
}

}  // namespace tiletune::cpu
