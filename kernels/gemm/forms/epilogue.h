#pragma once

#include "kernels/gemm/forms/activation.h"
#include "kernels/gemm/forms/params.h"

// From a sum to an element of D, for every GPU family. GemmForm::constants defines namespace `form`.
namespace tt {

// Block scales are applied in the main loop. `line` is a row of A, or a block of 128 columns of B.
constexpr int kScaleBlock = 128;
TT_DEVICE const float* scale_address(const GemmScales& scales, i64 matrix, int line, int depth_block = 0) {
  return scales.data + matrix * scales.batch_stride + line * scales.line_stride +
         depth_block * scales.depth_stride;
}

// A family reads the terms of its rows and columns when it suits it, and passes them to `linear`. Rows and
// columns are those of A and B, and must be in range.
template <Type kOut>
class Epilogue {
 public:
  // `b_matrix` is the batch entry too, or else the group.
  TT_DEVICE Epilogue(const FormParams& params, i64 batch, i64 b_matrix)
      : params_(params), batch_(batch), b_matrix_(b_matrix), factor_(params.alpha) {
    if constexpr (form::kTensorScales)
      factor_ *= scale(params.scale_a, batch, 0) * scale(params.scale_b, b_matrix, 0);
  }

  TT_DEVICE float row_scale(int row) const {
    return form::kRowScales ? scale(params_.scale_a, batch_, row) : 1;
  }
  TT_DEVICE float column_scale(int column) const {
    return form::kRowScales ? scale(params_.scale_b, b_matrix_, column) : 1;
  }
  // Undecoded, so that loading it need not wait for it.
  TT_DEVICE u32 bias_bits(int column) const {
    return form::kBias
               ? static_cast<const Bits<kOut>*>(params_.bias)[b_matrix_ * params_.bias_stride + column]
               : 0;
  }

  // The scaled sum plus the bias.
  TT_DEVICE float linear(float sum, float row_scale, float column_scale, u32 bias_bits) const {
    const float factor = form::kRowScales ? factor_ * row_scale * column_scale : factor_;
    if (!form::kBias) return factor * sum;
    return multiply_add(factor, sum, (form::kBiasIsC ? params_.beta : 1) * decode(kOut, bias_bits));
  }

  // With gating, `gate` is linear() of one of the first N/2 columns, and `value` of the column N/2 further
  // on. Otherwise `value` is not used.
  TT_DEVICE static float activated(float gate, float value) {
    const float result = activate(Activation(form::kActivation), gate, kOut);
    return form::kGated ? result * value : result;
  }

  TT_DEVICE float plus_c(float value, u32 c_bits) const {
    return form::kReadsC ? multiply_add(params_.beta, decode(kOut, c_bits), value) : value;
  }

 private:
  TT_DEVICE static float scale(const GemmScales& scales, i64 matrix, int line) {
    return scales.data != nullptr ? *scale_address(scales, matrix, line) : 1.0F;
  }

  const FormParams& params_;
  i64 batch_;
  i64 b_matrix_;
  float factor_;
};

}  // namespace tt
