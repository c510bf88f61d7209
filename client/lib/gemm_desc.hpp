#pragma once

#include "client/lib/footprint.hpp"
#include "kernels/gemm/plan.hpp"

// What a tiletune_gemm_desc says. All throw InputError, naming the field.
namespace tiletune {

GemmProblem gemm_problem_of(const tiletune_gemm_desc& desc);

// As if every pointer were aligned.
GemmLayout gemm_layout_of(const tiletune_gemm_desc& desc, const GemmProblem& problem);

struct GemmFootprints {
  Footprint a, b, c, d, bias, scale_a, scale_b, group_ends;
};

GemmFootprints gemm_footprints_of(const tiletune_gemm_desc& desc, const GemmProblem& problem,
                                  const GemmLayout& layout);

}  // namespace tiletune
