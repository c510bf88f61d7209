#pragma once

#include "kernels/gemm/forms/params.h"

namespace tt {

// Strides count bytes.
struct GemmMatrix {
  const unsigned char* data;
  long long line_bytes;
  long long batch_bytes;
};

// The grid is tiles by parts of K by batch entries. One too large for a launch is launched in pieces.
struct TiledGemmParams {
  FormParams form;
  GemmMatrix a;
  GemmMatrix b;
  GemmMatrix c;
  GemmMatrix d;
  unsigned char* partial_sums;
  int* counters;
  unsigned whole_alpha;  // Modulo 2^32, for i32 output.
  unsigned whole_beta;
  int m;
  int n;  // D's columns. With gating, B has twice as many.
  int k;
  int parts;
  int part_depth;    // A multiple of block_k.
  unsigned tiles_m;  // With groups, the most that there can be.
  unsigned tiles_n;
  unsigned group_m;
  unsigned chiplets;  // 1 leaves the order of blocks as it is.
  unsigned first_tile;
  unsigned first_batch;
};

}  // namespace tt
