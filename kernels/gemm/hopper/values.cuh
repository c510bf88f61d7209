#pragma once

#include "kernels/gemm/hopper/tile.cuh"

namespace tt::hopper {

// Turns a warp's accumulators into values of D. A thread needs the scale and bias of a quarter of the tile's
// columns, so each lane loads two of every 64, and they are passed round by shuffles.
class TileValues {
 public:
  // Four accumulators that follow each other: two columns of one row, and of the row 8 below.
  using Quad = Array<Value, 4>;

  // `first_row` is the warp's own, within the tile.
  TT_DEVICE TileValues(const GemmOutput& params, const Output& output, const Tile& tile, int first_row)
      : params_(params), output_(output), tile_(tile), first_row_(first_row) {}

  // Brings the terms into L2, so that `load` is short.
  TT_DEVICE void prefetch() const {
    const FormParams& form = params_.form;
    const int column =
        tile_.b_column(params_, smaller(8 * lane_index(), (kSwapped ? kTileRows : kTileColumns) - 1));
    if constexpr (form::kBias)
      prefetch_line(static_cast<const OutBits*>(form.bias) + tile_.b_matrix * form.bias_stride + column);
    if constexpr (form::kRowScales) {
      const int row =
          tile_.a_row(params_, smaller(8 * lane_index(), (kSwapped ? kTileColumns : kTileRows) - 1));
      if (form.scale_a.data != nullptr) prefetch_line(scale_address(form.scale_a, tile_.batch, row));
      if (form.scale_b.data != nullptr) prefetch_line(scale_address(form.scale_b, tile_.b_matrix, column));
    }
  }

  TT_DEVICE void load() {
    TT_UNROLL
    for (int i = 0; i < 2 * kRowBlocks; ++i)
      rows_[i] = term<kSwapped>(first_row_ + block_row(i / 2) + row_of(2 * i));
    TT_UNROLL
    for (int i = 0; i < 2 * kColumnRuns; ++i)
      columns_[i] = term<!kSwapped>(i / 2 * 64 + 2 * lane_index() + i % 2);
  }

  // Those that start at `column`, a multiple of 8. The whole warp must call it.
  TT_DEVICE Quad quad(const Accumulators& sums, int block, int column) const {
    Quad values = linear(sums, block, column);
    if constexpr (!kExactOutput) {
      Quad gated{};
      if constexpr (kGatedRows) gated = linear(sums, block + kOutRowBlocks, column);
      if constexpr (kGatedColumns) gated = linear(sums, block, column + kOutColumns);
      TT_UNROLL
      for (int i = 0; i < 4; ++i) values[i] = output_.epilogue.activated(values[i], gated[i]);
    }
    return values;
  }

 private:
  static constexpr int kColumnRuns = (kTileColumns + 63) / 64;

  struct Term {
    float scale;
    u32 bias_bits;
  };

  template <bool kOfB>
  TT_DEVICE Term term(int position) const {
    if (!kOfB) return {output_.epilogue.row_scale(tile_.a_row(params_, position)), 0};
    const int column = tile_.b_column(params_, position);
    return {output_.epilogue.column_scale(column), output_.epilogue.bias_bits(column)};
  }

  TT_DEVICE Array<Term, 2> column_terms(int column) const {
    Array<Term, 2> terms{columns_[column / 64 * 2], columns_[column / 64 * 2 + 1]};
    const int holder = column % 64 / 2 + lane_index() % 4;
    constexpr bool kHasBias = form::kBias && !kSwapped;
    if constexpr (kHasBias && kOutBytes == 2) {
      const u32 both = shuffle(terms[0].bias_bits | terms[1].bias_bits << 16, holder);
      terms[0].bias_bits = both & 0xffff;
      terms[1].bias_bits = both >> 16;
    }
    TT_UNROLL
    for (int i = 0; i < 2; ++i) {
      if constexpr (kHasBias && kOutBytes != 2) terms[i].bias_bits = shuffle(terms[i].bias_bits, holder);
      if constexpr (form::kRowScales) terms[i].scale = shuffle(terms[i].scale, holder);
    }
    return terms;
  }

  TT_DEVICE Quad linear(const Accumulators& sums, int block, int column) const {
    const Array<Term, 2> of_columns = column_terms(column);
    Quad values;
    TT_UNROLL
    for (int i = 0; i < 4; ++i) {
      const Sum sum = sums[block][column / 2 + i];
      const Term a = kSwapped ? of_columns[i % 2] : rows_[2 * block + i / 2];
      const Term b = kSwapped ? rows_[2 * block + i / 2] : of_columns[i % 2];
      if constexpr (kExactOutput) {
        values[i] = sum;
      } else {
        values[i] = output_.epilogue.linear(static_cast<float>(sum), a.scale, b.scale, b.bias_bits);
      }
    }
    return values;
  }

  const GemmOutput& params_;
  const Output& output_;
  const Tile& tile_;
  int first_row_;
  Term rows_[2 * kRowBlocks] = {};
  Term columns_[2 * kColumnRuns] = {};
};

}  // namespace tt::hopper
