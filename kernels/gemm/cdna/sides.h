#pragma once

#include "kernels/gemm/cdna/shape.h"

// What tells A from B. Both are seen as rows along K, so B's rows here are the output's columns.
namespace tt {

struct Range {
  int first;
  int size;
};

template <bool kIsB>
struct OperandSide {
  static constexpr int kRows = kIsB ? config::block_n : config::block_m;
  static constexpr int kFragments = kIsB ? kFragmentsN : kFragmentsM;
  static constexpr bool kAlongDepth = (kIsB ? config::b_along_depth : config::a_along_depth) != 0;
  using Order = Choose<kIsB, Lane::Columns::Order, Stripes<0>>;

  TT_DEVICE OperandSide(const TiledGemmParams& params, const OutputTile& tile)
      : matrix(kIsB ? params.b : params.a),
        scales(kIsB ? params.form.scale_b : params.form.scale_a),
        index(kIsB ? tile.b_matrix : tile.batch),
        rows(kIsB ? Range{tile.column, params.n - tile.column} : Range{tile.row, tile.end_row - tile.row}),
        value_row(params.n) {}

  static TT_DEVICE u32 first_fragment() { return kIsB ? first_fragment_n() : first_fragment_m(); }
  // The row of the tile behind the lane's first sum.
  static TT_DEVICE u32 first_summed_row() { return kIsB ? Lane::first_column() : Lane::first_row(); }

  // The block scales of a row of the tile. One past the matrix gets the last row's.
  TT_DEVICE const float* scales_of(u32 row) const {
    const u32 source =
        rows.first + smaller(Order::output(row), rows.size - 1) + (Order::is_value(row) ? value_row : 0);
    return scale_address(scales, index, static_cast<int>(kIsB ? source / kScaleBlock : source));
  }

  const GemmMatrix& matrix;
  const GemmScales& scales;
  u32 index;      // Among the batch or the groups.
  Range rows;     // From the tile's first to the matrix's end.
  int value_row;  // From a gate to its value.
};

using SideA = OperandSide<false>;
using SideB = OperandSide<true>;

}  // namespace tt
