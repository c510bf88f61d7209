#include <algorithm>
#include <cmath>

#include "client/lib/attention_growth.hpp"
#include "client/lib/first_release.hpp"
#include "client/lib/plan.hpp"
#include "client/lib/sized_struct.hpp"

namespace tiletune {
namespace {

// A greater cap changes no score either, and would overflow in the kernels.
constexpr double kGreatestSoftcap = 1e20;

// The operand must be given if, and only if, the plan has it.
int planned_alignment(const void* pointer, bool planned, DataType type, std::string_view name) {
  if (!planned && pointer != nullptr) refuse(name, "is given, and the plan has none");
  return planned ? alignment_of(pointer, type, name) : HeadsLayout().alignment;
}

void refuse_overlap(const DescribedAttention& described, const AttentionOperands& operands) {
  const auto footprint = [&](size_t index) {
    return Footprint(described.layout.*kAttentionTensors[index].layout, described.stored[index],
                     described.element_bytes[index]);
  };
  const std::array<const void*, kAttentionTensors.size() - 1> inputs{
      operands.q, operands.k, operands.v, operands.score_scale, operands.bias, operands.mask};
  const Footprint out = footprint(inputs.size());
  const Footprint lse({.ld = described.lse.columns}, described.lse, sizeof(float));
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index] == nullptr) continue;
    const Footprint input = footprint(index);
    if (out.may_overlap(operands.out, input, inputs[index]) ||
        lse.may_overlap(operands.lse, input, inputs[index]))
      refuse(kAttentionTensors[index].name, "must not overlap an output");
  }
  if (out.may_overlap(operands.out, lse, operands.lse)) refuse("lse", "must not overlap the output");
}

void check_small_operands(const AttentionProblem& p, const AttentionOperands& operands) {
  planned_alignment(operands.lse, p.return_lse, DataType::f32, "lse");
  planned_alignment(operands.sinks, p.sinks, DataType::f32, "sinks");
  planned_alignment(operands.query_starts, p.packed, DataType::i32, "query_starts");
  planned_alignment(operands.key_starts, p.packed && !p.is_paged(), DataType::i32, "key_starts");
  planned_alignment(operands.block_table, p.is_paged(), DataType::i32, "block_table");
  const bool has_lengths = p.packed ? p.is_paged() : operands.key_lengths != nullptr;
  planned_alignment(operands.key_lengths, has_lengths, DataType::i32, "key_lengths");
  const auto check_scale = [](const float* scale, DataType type) {
    check_optional(scale, size_of(type) == 1, "a scale of q, k or v", "is only for 8-bit inputs");
  };
  check_scale(operands.q_scale, p.type);
  check_scale(operands.k_scale, p.key_type());
  check_scale(operands.v_scale, p.key_type());
}

AttentionOperands checked_operands(const AttentionProblem& problem, const tiletune_attention_args& args) {
  const AttentionOperands operands{
      .q = args.q,
      .k = args.k,
      .v = problem.shared_kv && args.v == nullptr ? args.k : args.v,
      .out = args.out,
      .lse = args.lse,
      .score_scale = args.score_scale,
      .bias = args.bias,
      .key_lengths = args.key_lengths,
      .scale = static_cast<float>(args.scale == 0 ? 1 / std::sqrt(problem.dim_qk) : args.scale),
      .q_scale = args.q_scale,
      .k_scale = args.k_scale,
      .v_scale = args.v_scale,
      .mask = static_cast<const uint8_t*>(args.mask),
      .softcap = static_cast<float>(std::min(args.softcap, kGreatestSoftcap)),
      .sinks = args.sinks,
      .query_starts = args.query_starts,
      .key_starts = args.key_starts,
      .block_table = args.block_table};
  // Kernels find a row's maximum score before scaling, which is only right for a positive scale.
  if (!(operands.scale > 0 && std::isfinite(operands.scale))) refuse("scale", "must be positive and finite");
  if (!problem.softcap && args.softcap != 0) refuse("softcap", "is given, and the plan has none");
  if (problem.softcap &&
      !(operands.softcap > 0 && std::isnormal(operands.softcap) && std::isfinite(args.softcap)))
    refuse("softcap", "must be positive and finite");
  if (problem.shared_kv && operands.v != operands.k) refuse("v", "must be k or null with shared_kv");
  check_small_operands(problem, operands);
  return operands;
}

class PlannedAttention final : public PlanOf<AttentionProblem, AttentionLayout, AttentionOperands> {
 public:
  PlannedAttention(const tiletune_attention_desc& desc, const DescribedAttention& described)
      : PlanOf(desc.device, described.problem), planned_(described) {
    AttentionProblem large = described.problem;
    large.seq_q = large.seq_k = kLargeLength;
    start(described.layout, desc.perfconfig, large);
  }

  using tiletune_plan::launch;
  void launch(const tiletune_attention_args& args) const override {
    AttentionOperands operands = checked_operands(planned_.problem, args);
    const AttentionLayout layout = with_alignments(planned_.layout, operands);
    AttentionExtent extent;
    if (args.actual == nullptr) {
      refuse_overlap(planned_, operands);
    } else {
      const DescribedAttention actual(read_sized(args.actual, kFirstSize<tiletune_attention_desc>, "actual"),
                                      planned_.problem.seq_k);
      check_fits(actual, planned_);
      refuse_overlap(actual, operands);
      extent = {actual.problem.seq_k, with_alignments(actual.layout, operands)};
      operands.extent = &extent;
    }
    run(layout, operands, static_cast<Stream>(args.stream));
  }

 private:
  AttentionLayout with_alignments(AttentionLayout layout, const AttentionOperands& operands) const {
    const AttentionProblem& p = planned_.problem;
    layout.q.alignment = alignment_of(operands.q, p.type, "q");
    layout.k.alignment = alignment_of(operands.k, p.key_type(), "k");
    layout.v.alignment = alignment_of(operands.v, p.value_type(), "v");
    layout.out.alignment = alignment_of(operands.out, p.out_type, "out");
    layout.score_scale.alignment =
        planned_alignment(operands.score_scale, p.with_scale, p.out_type, "score_scale");
    layout.bias.alignment = planned_alignment(operands.bias, p.with_bias, p.out_type, "bias");
    layout.mask.alignment = planned_alignment(operands.mask, p.with_mask, DataType::i8, "mask");
    return layout;
  }

  DescribedAttention planned_;
};

}  // namespace

std::unique_ptr<tiletune_plan> make_plan(const tiletune_attention_desc& desc) {
  return std::make_unique<PlannedAttention>(desc, DescribedAttention(desc));
}

}  // namespace tiletune
