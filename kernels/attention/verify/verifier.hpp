#pragma once

#include "kernels/attention/launch.hpp"
#include "kernels/attention/verify/reference.h"
#include "kernels/verify/operand.hpp"
#include "kernels/verify/verifier.hpp"

namespace tiletune {

// Launch options beyond the problem itself. Sweeps use the defaults.
struct AttentionSetup {
  std::optional<AttentionLayout> layout;  // Dense if absent.
  std::vector<int32_t> key_lengths;       // One per batch entry, or none. Keys past them hold NaN.
  bool input_scales = true;               // For i8 and 8-bit floats.
  // Puts minus infinity in the bias, masking all keys of the first row and the first half of the keys of
  // every row.
  bool masking_bias = false;
  // Uses nearly equal scores and positive values. Summing many small terms exposes a truncating accumulator.
  bool flat_softmax = false;
  uint64_t seed = 1;
  // Above this cost, only a sample of each head's rows is verified. 0 means about 0.3 s of work on the
  // device.
  double most_reference_flops = 0;
};

class AttentionVerifier final : public Verifier {
 public:
  AttentionVerifier(Workspace& workspace, const AttentionProblem& problem, AttentionSetup setup,
                    int copies = 1);

  Candidate bind(std::string_view perfconfig) const override;

  const AttentionLayout& layout() const { return layout_; }
  AttentionOperands operands(int copy) const;
  verify::AttentionReferenceParams reference_params() const;
  int64_t slots() const { return problem_.g * problem_.heads_q * rows_per_head_; }

 private:
  void make_inputs_and_reference() override;
  void poison_outputs() override;
  Verdict compare_outputs() override;
  std::optional<std::string> stray_write() const override;

  void allocate_operands();
  void sample_rows();
  void randomize_keys(const Operand& operand, uint64_t seed, DataType type, verify::Uniform values) const;
  bool has_input_scales() const;
  float score_factor() const;
  double relative_noise() const;

  AttentionProblem problem_;
  AttentionSetup setup_;
  AttentionLayout layout_;
  int64_t rows_per_head_;
  Operand q_, k_, v_, score_scale_, bias_, out_, lse_;
  DeviceBuffer key_lengths_, input_scales_, row_of_slot_, slot_of_line_;
  DeviceBuffer reference_, reference_lse_, weight_norm_;
};

}  // namespace tiletune
