#include "kernels/verify/tolerance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace tiletune {
namespace {

std::string position_text(const verify::Tensor& tensor, int64_t position) {
  const int64_t line = position / tensor.columns;
  const int64_t matrix = line / tensor.rows;
  const std::string head = tensor.heads > 1 ? fmt::format("head {}, ", matrix % tensor.heads) : "";
  return fmt::format("batch {}, {}row {}, column {}", matrix / tensor.heads, head, line % tensor.rows,
                     position % tensor.columns);
}

std::string first_bad_text(const verify::Findings& findings) {
  const char* hint = std::isnan(findings.got) ? " (NaN is also what an unwritten element holds)" : "";
  if (findings.allowed < 0) return fmt::format("{} and not finite{}", findings.got, hint);
  return fmt::format("{:.9g} and not {:.9g} +- {:.2g}{}", findings.got, findings.expected, findings.allowed,
                     hint);
}

}  // namespace

double unit_roundoff(DataType type) {
  switch (type) {
    case DataType::f32:
      return 0x1p-24;
    case DataType::f16:
      return 0x1p-11;
    case DataType::bf16:
      return 0x1p-8;
    case DataType::e4m3:
    case DataType::e4m3fnuz:
      return 0x1p-4;
    case DataType::e5m2:
    case DataType::e5m2fnuz:
      return 0x1p-3;
    default:
      return 0;
  }
}

double accumulation_noise(DataType type, int64_t terms, bool fast_accum) {
  if (is_integer(type)) return 0;
  const auto count = static_cast<double>(terms);
  // Round-to-nearest errors accumulate like a random walk.
  const double walk = 2 + std::sqrt(count);
  if (type == DataType::f32) return 0x1p-23 * walk;
  // Matrix instructions truncate, which adds a bias that grows with the number of instructions.
  const double in_f32 = 0x1p-23 * (walk + count / 8);
  if (!is_fp8(type)) return in_f32;
  // Hopper accumulates 8-bit floats in 14 bits: 128 terms at a time, or the whole sum with fast_accum.
  constexpr double kPromoted = 6;
  constexpr double kUseless = 0.25 / 0x1p-13;  // Beyond this, the check would pass anything.
  return in_f32 + 0x1p-13 * (fast_accum ? std::clamp(walk + count / 64, kPromoted, kUseless) : kPromoted);
}

verify::Tolerance tolerance_for(DataType out_type, double noise) {
  if (out_type == DataType::i32) return {};
  // The reference is itself stored in f32.
  const double relative = unit_roundoff(out_type) + unit_roundoff(DataType::f32);
  if (out_type == DataType::i8) return {relative, 0.5, noise};
  return {relative, out_type == DataType::f16 ? 0x1p-25 : 0, noise};
}

Verdict verdict_of(const verify::Findings& findings, const verify::Tensor& output, std::string_view name) {
  const double norm = findings.reference_squares > 0 ? findings.reference_squares : 1;
  const double error = std::sqrt(findings.error_squares / norm);
  // An RMSE over few elements is noisy, so loosen the limit for small outputs.
  const double slack = 1 + verify::kNoisePeak / std::sqrt(std::max<double>(1, findings.compared));
  const double limit = slack * std::sqrt(findings.allowed_squares / norm);
  if (findings.bad == 0 && error <= limit) return {.error = error};

  const std::string figures = fmt::format("normalized RMSE {:.3g} (limit {:.3g}), largest error {:.3g}",
                                          error, limit, findings.largest_error);
  if (findings.bad == 0) return {fmt::format("{} is imprecise: {}", name, figures), error};
  return {fmt::format("{} of the {} elements of {} are wrong; the first, at {}, is {}; {}", findings.bad,
                      output.batches * output.heads * output.rows * output.columns, name,
                      position_text(output, findings.position), first_bad_text(findings), figures),
          error};
}

}  // namespace tiletune
