#pragma once

#include "kernels/gemm/verify/exact_activation.h"
#include "kernels/verify/tensor.h"

namespace verify {

constexpr int kGemmTile = 128;

// Some rows of one batch entry, or whole entries: either way a run of the output's lines.
struct Slab {
  Index first_batch, batches;
  Index first_row, rows;
};

// A or B as [g, 1, lines, k], where a line is a row of A or a column of B.
struct Factor {
  Tensor values;
  Tensor scales;  // [g, blocks of lines, blocks of K, 1]. Its data is null where there are none.
  int lines_per_scale;
  int has_block_scales;  // They apply to the elements. Other scales apply to the sums.
  Index first_line;      // Of `values`, among those that the scales and the bias count.
};

// One product. A group is one of its own, and gating takes two: the values, and then the gates.
struct GemmReferenceParams {
  Factor a;
  Factor b;
  Tensor bias;  // [g, 1, 1, n]. Its data is null where there is none.
  Tensor c;     // [g, 1, m, columns of D]; read only if beta is not 0.
  Element out;
  Activation activation;
  int multiplies_stored;  // By what the reference already holds, before C is added.
  double alpha, beta;
  Slab slab;
  unsigned* reference;  // The slab's lines, dense: f32, or i32 for an i32 output.
};

TILETUNE_ANYWHERE double scale_of(const Factor& factor, Index batch, Index line, Index k) {
  if (factor.scales.data == nullptr) return 1;
  const Index block = divide(factor.first_line + line, factor.lines_per_scale);
  return static_cast<const float*>(factor.scales.data)[offset_of(factor.scales, batch, block, k / 128, 0)];
}

// Sums of i8 products are exact in a double.
TILETUNE_ANYWHERE void store_reference(const GemmReferenceParams& params, Index batch, Index row,
                                       Index column, double sum) {
  const double c = params.beta == 0 ? 0 : load(params.c, offset_of(params.c, batch, 0, row, column));
  const Index line = (batch - params.slab.first_batch) * params.slab.rows + row - params.slab.first_row;
  unsigned& stored = params.reference[line * params.b.values.rows + column];
  if (params.out == Element::i32) {
    stored =
        static_cast<unsigned>(static_cast<Index>(params.alpha)) *
            static_cast<unsigned>(static_cast<Index>(sum)) +
        static_cast<unsigned>(static_cast<Index>(params.beta)) * static_cast<unsigned>(static_cast<Index>(c));
    return;
  }
  double value = params.alpha * sum;
  if (params.a.has_block_scales == 0)
    value *= scale_of(params.a, batch, row, 0) * scale_of(params.b, batch, column, 0);
  if (params.bias.data != nullptr)
    value += load(params.bias, offset_of(params.bias, batch, 0, 0, params.b.first_line + column));
  value = activate(params.activation, value);
  if (params.multiplies_stored != 0) value *= small_float::from_bits(stored);
  value += params.beta * c;
  if (params.out == Element::i8) value = value > 127 ? 127 : (value < -128 ? -128 : value);
  stored = small_float::to_bits(static_cast<float>(value));
}

}  // namespace verify
