#pragma once

#include "kernels/verify/tensor.h"

namespace verify {

constexpr int kGemmTile = 128;

// Some rows of one batch entry, or whole entries: either way a run of the output's lines.
struct Slab {
  Index first_batch, batches;
  Index first_row, rows;
};

struct GemmReferenceParams {
  Tensor a;  // [g, 1, m, k]
  Tensor b;  // [g, 1, n, k]
  Tensor c;  // [g, 1, m, n]; read only if beta is not 0.
  Element out;
  int row_scales;
  const float* scale_a;
  const float* scale_b;
  double alpha, beta;
  Slab slab;
  unsigned* reference;  // The slab's lines, dense: f32, or i32 for an i32 output.
};

// Sums of i8 products are exact in a double.
TILETUNE_ANYWHERE void store_reference(const GemmReferenceParams& params, Index batch, Index row,
                                       Index column, double sum) {
  const double c = params.beta == 0 ? 0 : load(params.c, offset_of(params.c, batch, 0, row, column));
  const Index line = (batch - params.slab.first_batch) * params.slab.rows + row - params.slab.first_row;
  unsigned& stored = params.reference[line * params.b.rows + column];
  if (params.out == Element::i32) {
    stored =
        static_cast<unsigned>(static_cast<Index>(params.alpha)) *
            static_cast<unsigned>(static_cast<Index>(sum)) +
        static_cast<unsigned>(static_cast<Index>(params.beta)) * static_cast<unsigned>(static_cast<Index>(c));
    return;
  }
  double value = params.alpha * sum;
  if (params.scale_a != nullptr)
    value *= params.scale_a[params.row_scales != 0 ? batch * params.a.rows + row : 0];
  if (params.scale_b != nullptr)
    value *= params.scale_b[params.row_scales != 0 ? batch * params.b.rows + column : 0];
  value += params.beta * c;
  if (params.out == Element::i8) value = value > 127 ? 127 : (value < -128 ? -128 : value);
  stored = small_float::to_bits(static_cast<float>(value));
}

}  // namespace verify
