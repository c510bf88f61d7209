#pragma once

#include "kernels/gemm_gemm/launch.hpp"
#include "kernels/verify/operand.hpp"
#include "kernels/verify/verifier.hpp"

namespace tiletune {

// Launch options beyond the problem itself. Sweeps use the defaults.
struct GemmGemmSetup {
  std::optional<GemmGemmLayout> layout;  // Dense if absent.
  double intermediate_rms = 5;           // The intermediate's scale is chosen to give this.
  uint64_t seed = 1;
  // The reference holds the intermediate for a range of rows or batch entries at a time.
  int64_t most_intermediate_bytes = int64_t{256} << 20;
};

class GemmGemmVerifier final : public Verifier {
 public:
  GemmGemmVerifier(Workspace& workspace, const GemmGemmProblem& problem, const GemmGemmSetup& setup,
                   int copies = 1);

  Candidate bind(std::string_view perfconfig) const override;

  const GemmGemmLayout& layout() const { return layout_; }
  GemmGemmOperands operands(int copy) const;

 private:
  void make_inputs_and_reference() override;
  void poison_outputs() override { d_.poison(); }
  Verdict compare_outputs() override;
  std::optional<std::string> stray_write() const override { return d_.stray_write("D"); }

  // For `a`, which is a run of A's lines, from this batch entry and row on.
  void compute_reference(const verify::Tensor& a, int64_t batch, int64_t row, float* intermediate);

  GemmGemmProblem problem_;
  GemmGemmSetup setup_;
  GemmGemmLayout layout_;
  Operand a_, b_, c_, d_;
  DeviceBuffer reference_, line_noise_;
};

}  // namespace tiletune
