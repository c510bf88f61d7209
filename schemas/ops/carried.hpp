#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "schemas/ops/gemm.hpp"
#include "schemas/ops/problem_line.hpp"

namespace tiletune {

Op conv_op();
Op conv_gemm_op();

// Flags and their values, in canonical order. The flags are string literals.
using WrittenFlags = std::vector<std::pair<std::string_view, std::string>>;

// rocMLIR's convolutions, alone or fused with a gemm. They are stored, listed and handed to users' runners,
// and have no built-in kernel.
struct CarriedProblem {
  Op operation;
  DataType type = DataType::f32;
  std::string word;  // Such as "convfp16"; empty where -t gives the type.
  WrittenFlags flags;
  Fusion fusion;

  Op op() const { return operation; }
  auto operator<=>(const CarriedProblem&) const = default;
};

// The rest also serves gemm_gemm.

std::vector<TypePair> fused_pair_types(ProblemLine& line, Op op);

// It starts with a space.
std::string flags_text(const WrittenFlags& flags);

// Distance goes by the flags. The ranker and the folds go by the gemm that the problem implies.
Attributes flag_attributes(const WrittenFlags& flags, const GemmProblem& gemm, int64_t channels,
                           const Fusion& fusion);

}  // namespace tiletune
