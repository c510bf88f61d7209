#pragma once

// The arguments that every GPU family's gemm takes for its scales, epilogue and groups.
namespace tt {

// Strides count elements.
struct GemmScales {
  const float* data;
  long long batch_stride;
  long long line_stride;
  long long depth_stride;
};

struct FormParams {
  GemmScales scale_a;
  GemmScales scale_b;
  const void* bias;
  long long bias_stride;
  const int* group_ends;
  int groups;
  float alpha;
  float beta;
};

}  // namespace tt
