#pragma once

#include "kernels/arch/divisor.h"
#include "kernels/attention/portable/params.h"

namespace tt {

// A unit is a batch entry's head, or its packed heads. Its row r is query r / packed of its head r % packed,
// and its rows are cut into tiles. A block takes one part of one tile's keys.
struct CdnaAttentionParams {
  HeadsTensor q;
  HeadsTensor k;
  HeadsTensor v;
  HeadsTensor out;
  float* lse;
  const int* key_lengths;
  const float* q_scale;
  const float* k_scale;
  const float* v_scale;
  unsigned char* partial_rows;
  int* counters;
  float scale;
  int seq_q;
  int seq_k;
  int causal;
  int align_bottom;
  int window;     // 0 is none.
  Divisor group;  // Query heads for each key head.
  Divisor packed;
  Divisor batch_units;
  Divisor parts;
  unsigned tiles;  // Of a unit.
  // Units run in bands, one for each chiplet. The last band may be narrower.
  unsigned whole_bands;
  Divisor band_blocks;
  Divisor band_units;
  Divisor last_band_units;
  const float* sinks;
  float softcap;
  PackedGrid grid;
};

}  // namespace tt
