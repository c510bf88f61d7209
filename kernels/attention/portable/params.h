#pragma once

#include "kernels/attention/portable/packed_grid.h"

namespace tt {

// Strides count bytes. A row is a query or a key, whichever way the tensor is stored.
struct HeadsTensor {
  const unsigned char* data;
  long long batch_bytes;
  long long head_bytes;
  long long row_bytes;
  long long column_bytes;
};

// The grid is tiles of rows and output columns, by parts of the keys, by units. A unit is a batch entry's
// head, or its packed heads. With packed sequences it is units and tiles of columns, by 1, by shares, so that
// the longest tiles start first in all heads. A grid too large for a launch is launched in pieces.
struct PortableAttentionParams {
  HeadsTensor q;
  HeadsTensor k;
  HeadsTensor v;
  HeadsTensor out;
  HeadsTensor score_scale;
  HeadsTensor bias;
  float* lse;
  const int* key_lengths;
  const float* q_scale;
  const float* k_scale;
  const float* v_scale;
  float* partial_rows;
  int* counters;
  float scale;
  int seq_q;
  int seq_k;
  int dim_qk;
  int dim_v;
  int heads_q;
  int group;   // Query heads for each key head.
  int packed;  // Heads in a unit. Row r is query r / packed of the unit's head r % packed.
  int causal;
  int align_bottom;
  int window;  // 0 is none.
  int parts;
  unsigned row_tiles;
  unsigned column_tiles;
  unsigned first_x;
  unsigned first_z;
  HeadsTensor mask;
  const float* sinks;
  float softcap;
  PackedGrid grid;
};

}  // namespace tt
