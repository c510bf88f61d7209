#pragma once

#include <string>
#include <utility>
#include <vector>

#include "schemas/problem.hpp"

namespace tiletune {

Op conv_op();
Op gemm_gemm_op();
Op conv_gemm_op();

// rocMLIR's convolutions and fused pairs. They are stored, listed and handed to users' runners, and have no
// built-in kernel.
struct CarriedProblem {
  Op operation;
  DataType type = DataType::f32;
  std::string word;  // Such as "convfp16"; empty where -t gives the type.
  std::vector<std::pair<std::string, std::string>> flags;  // In canonical order.
  Fusion fusion;

  Op op() const { return operation; }
  auto operator<=>(const CarriedProblem&) const = default;
};

}  // namespace tiletune
