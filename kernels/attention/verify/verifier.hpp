#pragma once

#include "kernels/attention/launch.hpp"
#include "kernels/attention/verify/reference_plan.hpp"
#include "kernels/verify/operand.hpp"
#include "kernels/verify/verifier.hpp"

namespace tiletune {

class AttentionVerifier final : public Verifier {
 public:
  AttentionVerifier(Workspace& workspace, const AttentionProblem& problem, AttentionSetup setup,
                    int copies = 1);

  Candidate bind(std::string_view perfconfig) const override;

  // What the launcher is prepared for.
  const AttentionLayout& layout() const { return layout_; }
  AttentionOperands operands(int copy) const;
  verify::AttentionReferenceParams reference_params() const;
  int64_t slots() const { return std::ssize(plan_.row_of_slot); }
  const ReferencePlan& plan() const { return plan_; }

 private:
  void make_inputs_and_reference() override;
  void poison_outputs() override;
  Verdict compare_outputs() override;
  std::optional<std::string> stray_write() const override;

  void allocate_operands();
  void upload_tables();
  void randomize_score_inputs(uint64_t seed) const;
  verify::Tensor values() const;
  float input_scale(int index) const;
  float score_factor() const;
  double relative_noise() const;

  AttentionProblem problem_;
  AttentionSetup setup_;
  AttentionLayout layout_;
  AttentionExtent extent_;  // Of the operands.
  ReferencePlan plan_;
  Operand q_, k_, v_, score_scale_, bias_, mask_, out_, lse_;
  DeviceBuffer query_starts_, key_starts_, key_lengths_, block_table_, input_scales_, sinks_;
  DeviceBuffer sequences_, pages_, tiles_, row_of_slot_, slot_of_line_;
  DeviceBuffer reference_, reference_lse_, weight_norm_;
};

}  // namespace tiletune
