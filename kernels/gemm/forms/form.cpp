#include "kernels/gemm/forms/form.hpp"

#include "kernels/runtime/prelude.hpp"

namespace tiletune {
namespace {

tt::GemmScales scales_at(const ScaleLayout& layout) {
  return {nullptr, layout.batch_stride, layout.line_stride, layout.depth_stride};
}

bool can_take_c_as_bias(const GemmProblem& problem, const GemmLayout& layout) {
  const Epilogue& epilogue = problem.epilogue;
  return layout.c && layout.c->ld == 0 && !is_integer(problem.out_type) && !epilogue.bias &&
         !epilogue.gated && epilogue.activation == Activation::none;
}

}  // namespace

GemmForm::GemmForm(const GemmProblem& problem, const GemmLayout& layout)
    : epilogue_(problem.epilogue),
      scales_(problem.is_scaled() ? std::optional(problem.scales) : std::nullopt),
      c_is_bias_(can_take_c_as_bias(problem, layout)),
      reads_c_(layout.c && !c_is_bias_),
      params_{.scale_a = scales_at(scale_a_layout(problem, layout)),
              .scale_b = scales_at(scale_b_layout(problem, layout)),
              .bias_stride = layout.bias_stride,
              .groups = static_cast<int>(problem.groups)} {
  if (layout.c && c_is_bias_) params_.bias_stride = problem.is_grouped() ? 0 : layout.c->batch_stride;
}

GemmForm GemmForm::of_partial_sums() const {
  GemmForm partial = *this;
  partial.epilogue_ = {};
  partial.c_is_bias_ = partial.reads_c_ = partial.has_factor_ = false;
  if (!has(Scales::block)) partial.scales_.reset();
  return partial;
}

std::string GemmForm::constants() const {
  return Prelude()
      .append("namespace form {\n")
      .set("kTensorScales", has(Scales::tensor))
      .set("kRowScales", has(Scales::row))
      .set("kBlockScales", has(Scales::block))
      .set("kBias", has_bias())
      .set("kBiasIsC", c_is_bias_)
      .set("kActivation", static_cast<int>(epilogue_.activation))
      .set("kGated", epilogue_.gated)
      .set("kReadsC", reads_c_)
      .set("kGrouped", params_.groups != 0)
      .append("}\n")
      .text();
}

tt::FormParams GemmForm::params(const GemmOperands& operands) const {
  tt::FormParams params = params_;
  params.scale_a.data = operands.scale_a;
  params.scale_b.data = operands.scale_b;
  params.bias = c_is_bias_ ? operands.c : operands.bias;
  params.group_ends = operands.group_ends;
  params.alpha = has_factor_ ? operands.alpha : 1;
  params.beta = operands.beta;
  return params;
}

}  // namespace tiletune
