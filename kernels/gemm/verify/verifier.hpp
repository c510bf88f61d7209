#pragma once

#include "kernels/gemm/launch.hpp"
#include "kernels/gemm/verify/reference.h"
#include "kernels/verify/operand.hpp"
#include "kernels/verify/verifier.hpp"

namespace tiletune {

// Launch options beyond the problem itself. Sweeps use the defaults.
struct GemmSetup {
  std::optional<GemmLayout> layout;  // Dense if absent. It must have a C if beta is not 0.
  float alpha = 1;  // Lowered by a power of two where the output would overflow, or dwarf a bias.
  float beta = 0;   // With a residual, 0 stands for 1.
  bool c_is_d = false;
  // 0 passes no scale, unless they are block scales. Scales per row or block vary around these.
  float scale_a = 0.7F;
  float scale_b = 1.9F;
  bool all_ones = false;
  uint64_t seed = 1;
  // As the kernel gets them, so they may be out of order or range. If empty, all rows are dealt unevenly.
  std::vector<int32_t> group_ends;
  // A larger reference is not kept, but recomputed one slab (a range of rows or batches) at a time for each
  // candidate.
  int64_t most_reference_bytes = int64_t{2} << 30;
};

class GemmVerifier final : public Verifier {
 public:
  GemmVerifier(Workspace& workspace, const GemmProblem& problem, const GemmSetup& setup, int copies = 1);

  Candidate bind(std::string_view perfconfig) const override;

  const GemmLayout& layout() const { return layout_; }
  GemmOperands operands(int copy) const;
  const GemmSetup& setup() const { return setup_; }
  // The whole problem, with all of B, for the first slab. That is all the output unless it is very large.
  verify::GemmReferenceParams reference_params() const;
  // The products that make up a slab's reference, in order, from parameters like those.
  std::vector<verify::GemmReferenceParams> reference_parts(const verify::GemmReferenceParams& whole) const;

 private:
  void make_inputs_and_reference() override;
  void poison_outputs() override;
  Verdict compare_outputs() override;
  std::optional<std::string> stray_write() const override { return d_.stray_write("D"); }

  verify::Uniform input_values() const;
  double product_rms() const;
  verify::Tolerance tolerance() const;
  void compute_reference(const verify::Slab& slab);

  GemmProblem problem_;
  GemmSetup setup_;
  GemmLayout layout_;
  int64_t written_rows_;
  std::vector<verify::Slab> slabs_;
  Operand a_, b_, c_, d_, scale_a_, scale_b_, bias_, group_ends_;
  DeviceBuffer reference_;
};

}  // namespace tiletune
