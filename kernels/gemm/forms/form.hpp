#pragma once

#include <string>

#include "kernels/gemm/forms/params.h"
#include "kernels/gemm/plan.hpp"

namespace tiletune {

// A gemm's scales, epilogue and groups, as the GPU families compile and launch them.
class GemmForm {
 public:
  GemmForm(const GemmProblem& problem, const GemmLayout& layout);

  // The constants of forms/epilogue.h, in namespace `form`. A kernel's prelude includes them.
  std::string constants() const;
  tt::FormParams params(const GemmOperands& operands) const;

  // The form of a kernel that only stores the sums of a part of K, for another to finish.
  GemmForm of_partial_sums() const;

  bool has_bias() const { return epilogue_.bias || c_is_bias_; }
  bool reads_c() const { return reads_c_; }
  bool has(Scales scales) const { return scales_ == scales; }

 private:
  Epilogue epilogue_;
  std::optional<Scales> scales_;
  bool c_is_bias_;  // C is one row, and nothing comes between the places of a bias and of C.
  bool reads_c_;
  bool has_factor_ = true;
  tt::FormParams params_;
};

}  // namespace tiletune
