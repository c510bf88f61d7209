#include <cmath>

#include "client/lib/arguments.hpp"
#include "client/lib/footprint.hpp"
#include "client/lib/plan.hpp"
#include "kernels/space/perfconfig.hpp"
#include "schemas/ops/attention.hpp"

namespace tiletune {
namespace {

void check_types(const tiletune_attention_desc& desc, const AttentionProblem& problem) {
  if (desc.k.type != desc.q.type) refuse("k", "must have q's type");
  if (type_of(desc.v, "v") != problem.value_type())
    refuse("v", "must have q's type, or be f16 where q is i8");
  if (problem.with_scale && desc.score_scale.type != desc.out.type)
    refuse("score_scale", "must have the output's type");
  if (problem.with_bias && desc.bias.type != desc.out.type) refuse("bias", "must have the output's type");
}

AttentionProblem problem_of(const tiletune_attention_desc& desc) {
  if (desc.sliding_window < 0) refuse("sliding_window", "must not be negative");
  if (desc.score_scale.transposed != 0) refuse("score_scale", "must be row-major");
  // A window that masks nothing is treated as no window. This also keeps it within the kernels' 32-bit
  // positions.
  const bool windowed = desc.sliding_window > 0 && desc.sliding_window < std::max(desc.seq_q, desc.seq_k);
  const bool positioned = desc.causal != 0 || windowed;
  const AttentionProblem problem{
      .type = type_of(desc.q, "q"),
      .out_type = type_of(desc.out, "out"),
      .trans_q = desc.q.transposed != 0,
      .trans_k = desc.k.transposed == 0,  // AttentionProblem takes an untransposed K to be [dim, seq].
      .trans_v = desc.v.transposed != 0,
      .trans_out = desc.out.transposed != 0,
      .causal = desc.causal != 0,
      .causal_align = positioned && desc.align_bottom != 0 ? CausalAlign::bottom : CausalAlign::top,
      .return_lse = desc.return_lse != 0,
      .g = positive(desc.g, "g"),
      .seq_q = positive(desc.seq_q, "seq_q"),
      .seq_k = positive(desc.seq_k, "seq_k"),
      .heads_q = positive(desc.heads_q, "heads_q"),
      .heads_kv = positive(desc.heads_kv, "heads_kv"),
      .dim_qk = positive(desc.dim_qk, "dim_qk"),
      .dim_v = positive(desc.dim_v, "dim_v"),
      .with_scale = desc.score_scale.type != TILETUNE_ABSENT,
      .with_bias = desc.bias.type != TILETUNE_ABSENT,
      .trans_bias = desc.bias.type != TILETUNE_ABSENT && desc.bias.transposed != 0,
      .sliding_window = windowed ? desc.sliding_window : 0};
  if (problem.heads_q % problem.heads_kv != 0)
    refuse("the query heads", "must be a multiple of the key heads");
  check_types(desc, problem);
  return problem;
}

AttentionLayout strides_of(const tiletune_attention_desc& desc) {
  AttentionLayout layout{
      .q = layout_of(desc.q, {desc.g, desc.heads_q, desc.seq_q, desc.dim_qk}, Use::input, "q"),
      .k = layout_of(desc.k, {desc.g, desc.heads_kv, desc.seq_k, desc.dim_qk}, Use::input, "k"),
      .v = layout_of(desc.v, {desc.g, desc.heads_kv, desc.seq_k, desc.dim_v}, Use::input, "v"),
      .out = layout_of(desc.out, {desc.g, desc.heads_q, desc.seq_q, desc.dim_v}, Use::output, "out")};
  const Extents scores{desc.g, desc.heads_q, desc.seq_q, desc.seq_k};
  if (desc.score_scale.type != TILETUNE_ABSENT) {
    layout.score_scale = layout_of(desc.score_scale, scores, Use::scores, "score_scale");
  }
  if (desc.bias.type != TILETUNE_ABSENT) layout.bias = layout_of(desc.bias, scores, Use::scores, "bias");
  return layout;
}

// The operand must be given if, and only if, the plan has it.
int planned_alignment(const void* pointer, bool planned, DataType type, std::string_view name) {
  if (!planned && pointer != nullptr) refuse(name, "is given, and the plan has none");
  return planned ? alignment_of(pointer, type, name) : HeadsLayout().alignment;
}

class Footprints {
 public:
  explicit Footprints(const tiletune_attention_desc& desc)
      : inputs_{Footprint(desc.q, {desc.g, desc.heads_q, desc.seq_q, desc.dim_qk}),
                Footprint(desc.k, {desc.g, desc.heads_kv, desc.seq_k, desc.dim_qk}),
                Footprint(desc.v, {desc.g, desc.heads_kv, desc.seq_k, desc.dim_v}),
                Footprint(desc.score_scale, {desc.g, desc.heads_q, desc.seq_q, desc.seq_k}),
                Footprint(desc.bias, {desc.g, desc.heads_q, desc.seq_q, desc.seq_k})},
        out_(desc.out, {desc.g, desc.heads_q, desc.seq_q, desc.dim_v}),
        lse_({.type = TILETUNE_F32}, {desc.g, desc.heads_q, 1, desc.seq_q}) {}

  void refuse_overlap(const tiletune_attention_args& args) const {
    constexpr std::array kNames{"q", "k", "v", "score_scale", "bias"};
    const std::array pointers{args.q, args.k, args.v, args.score_scale, args.bias};
    for (size_t index = 0; index < inputs_.size(); ++index) {
      if (out_.may_overlap(args.out, inputs_[index], pointers[index]) ||
          lse_.may_overlap(args.lse, inputs_[index], pointers[index]))
        refuse(kNames[index], "must not overlap an output");
    }
    if (out_.may_overlap(args.out, lse_, args.lse)) refuse("lse", "must not overlap the output");
  }

 private:
  std::array<Footprint, 5> inputs_;
  Footprint out_;
  Footprint lse_;
};

class PlannedAttention final : public tiletune_plan {
 public:
  PlannedAttention(const tiletune_attention_desc& desc, const AttentionProblem& problem)
      : tiletune_plan(desc.device, problem),
        problem_(problem),
        aligned_(strides_of(desc)),
        footprints_(desc) {
    choice = desc.perfconfig != nullptr ? Choice{canonical_perfconfig(desc.perfconfig, {.op = problem.op()}),
                                                 std::string(kGivenMatch)}
                                        : best_for(aligned_);
    launcher_for(aligned_);
  }

  using tiletune_plan::launch;
  void launch(const tiletune_attention_args& args) const override {
    const auto scale = static_cast<float>(args.scale == 0 ? 1 / std::sqrt(problem_.dim_qk) : args.scale);
    // Kernels find a row's maximum score before scaling, which is only right for a positive scale.
    if (!(scale > 0 && std::isfinite(scale))) refuse("scale", "must be positive and finite");
    const AttentionOperands operands{args.q,   args.k,           args.v,       args.out,
                                     args.lse, args.score_scale, args.bias,    args.key_lengths,
                                     scale,    args.q_scale,     args.k_scale, args.v_scale};
    device.launch(launcher_for(checked_layout(args)), operands, static_cast<Stream>(args.stream));
  }

 private:
  AttentionLayout checked_layout(const tiletune_attention_args& args) const {
    const AttentionProblem& p = problem_;
    AttentionLayout layout = aligned_;
    layout.q.alignment = alignment_of(args.q, p.type, "q");
    layout.k.alignment = alignment_of(args.k, p.type, "k");
    layout.v.alignment = alignment_of(args.v, p.value_type(), "v");
    layout.out.alignment = alignment_of(args.out, p.out_type, "out");
    layout.score_scale.alignment =
        planned_alignment(args.score_scale, p.with_scale, p.out_type, "score_scale");
    layout.bias.alignment = planned_alignment(args.bias, p.with_bias, p.out_type, "bias");
    planned_alignment(args.lse, p.return_lse, DataType::f32, "lse");
    footprints_.refuse_overlap(args);
    check_optional(args.key_lengths, true, "key_lengths", "");
    for (const float* scale : {args.q_scale, args.k_scale, args.v_scale}) {
      check_optional(scale, size_of(p.type) == 1, "a scale of q, k or v", "is only for 8-bit inputs");
    }
    return layout;
  }

  bool takes(const std::string& perfconfig, const AttentionLayout& layout) const {
    return !why_layout_refused(problem_, perfconfig, layout);
  }

  Choice best_for(const AttentionLayout& layout) const {
    return look_up(device.device().info(), problem_,
                   [&](const std::string& each) { return takes(each, layout); });
  }

  const AttentionLauncher& launcher_for(const AttentionLayout& layout) const {
    return launchers_.get(device.device(), layout, [&] {
      const bool keeps = choice.match == kGivenMatch || takes(choice.perfconfig, layout);
      const std::string perfconfig = keeps ? choice.perfconfig : best_for(layout).perfconfig;
      return prepare(device.device(), problem_, perfconfig, layout);
    });
  }

  AttentionProblem problem_;
  AttentionLayout aligned_;
  Footprints footprints_;
  mutable LauncherCache<AttentionLayout, AttentionOperands> launchers_;
};

}  // namespace

std::unique_ptr<tiletune_plan> make_plan(const tiletune_attention_desc& desc) {
  return std::make_unique<PlannedAttention>(desc, problem_of(desc));
}

}  // namespace tiletune
