#pragma once

#include "kernels/gemm/tiled/params.h"

namespace tt {

// The grid is tiles of D by parts of N by batch entries. One too large for a launch is launched in pieces.
struct PortableGemmGemmParams {
  GemmMatrix a;
  GemmMatrix b;
  GemmMatrix c;
  GemmMatrix d;
  float* partial_sums;
  int* counters;
  float intermediate_scale;
  float output_scale;
  int m;
  int k;
  int n;
  int o;
  int parts;
  int part_columns;  // Of the intermediate: a multiple of block_n.
  unsigned tiles_m;
  unsigned tiles;
  unsigned first_tile;
  unsigned first_batch;
};

}  // namespace tt
