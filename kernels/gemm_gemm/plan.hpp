#pragma once

#include "kernels/gemm/plan.hpp"
#include "schemas/ops/gemm_gemm.hpp"

// What every gemm_gemm family's plan takes.
namespace tiletune {

// Every config that applies to a problem takes every layout.
struct GemmGemmLayout {
  MatrixLayout a;
  MatrixLayout b;
  MatrixLayout c;
  MatrixLayout d;

  auto operator<=>(const GemmGemmLayout&) const = default;
};

// D = output_scale * (I C), where the intermediate I is intermediate_scale * (A B), rounded to the inputs'
// type. Both sums are in f32, and rounding is to nearest even. An 8-bit I stops at its type's largest value,
// and a 16-bit one overflows to infinity.
struct GemmGemmOperands {
  const void* a = nullptr;
  const void* b = nullptr;
  const void* c = nullptr;
  void* d = nullptr;
  float intermediate_scale = 1;
  float output_scale = 1;
};

using GemmGemmLauncher = Launcher<GemmGemmOperands>;

template <class Config>
using GemmGemmPlan = FamilyPlan<GemmGemmProblem, Config, GemmGemmLayout, GemmGemmOperands>;

}  // namespace tiletune
