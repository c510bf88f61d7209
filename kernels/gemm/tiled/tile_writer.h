#pragma once

#include "kernels/arch/memory.h"
#include "kernels/gemm/forms/epilogue.h"
#include "kernels/gemm/tiled/stripes.h"
#include "kernels/gemm/tiled/tile_order.h"

namespace tt {

constexpr Type kOutType = Type(config::out_type);

// Adds two parts of a split. Integers wrap around.
TT_DEVICE float add(float a, float b) { return a + b; }
TT_DEVICE i32 add(i32 a, i32 b) { return static_cast<i32>(static_cast<u32>(a) + static_cast<u32>(b)); }

// Takes a lane's sums through the epilogue to D. `Lane` says where they lie in the block's tile: its
// `Columns` count from `first_column()`, and each `row(r)` of its `kRows` from `first_row()`. `sum(sums, r,
// c)` picks one.
//
// The compiler moves no load ahead of a store to D, so what is read is asked for early: the terms of a batch
// of columns once for all rows, and a row's terms while the row before it is written.
template <class Lane>
class TileWriter {
  using Columns = typename Lane::Columns;
  using Order = typename Columns::Order;
  static constexpr int kSize = size_of(kOutType);
  static constexpr int kVector = config::d_vector;
  static constexpr int kWords = words_in(kVector * kSize);
  static constexpr bool kReadsTerms = form::kBias || form::kRowScales || form::kReadsC;
  static constexpr int kBatch = kReadsTerms ? smaller(Columns::kCount, 16) : Columns::kCount;

  struct ColumnTerms {
    float scale;
    u32 bias;
  };
  struct RowTerms {
    float scale;
    u32 c[kBatch / kVector][kWords];
  };

 public:
  TT_DEVICE TileWriter(const TiledGemmParams& params, const OutputTile& tile)
      : params_(params),
        tile_(tile),
        epilogue_(params.form, tile.batch, tile.b_matrix),
        row_(tile.row + Lane::first_row()),
        column_(tile.column + Order::output(Lane::first_column())) {}

  template <class WaveSums>
  TT_DEVICE void write(const WaveSums& sums) const {
    TT_UNROLL
    for (int first = 0; first < Columns::kCount; first += kBatch) {
      ColumnTerms columns[kBatch];
      TT_UNROLL
      for (int c = 0; c < kBatch; ++c) {
        const int column =
            b_column<Order>(tile_, Lane::first_column() + Columns::offset(first + c), params_.n);
        columns[c] = {epilogue_.column_scale(column), epilogue_.bias_bits(column)};
      }
      RowTerms next = row_terms(0, first);
      TT_UNROLL
      for (int r = 0; r < Lane::kRows; ++r) {
        const RowTerms row = next;
        if (r + 1 < Lane::kRows) next = row_terms(r + 1, first);
        write_row(sums, r, first, row, columns);
      }
    }
  }

 private:
  // Whether the lane's column `c` is one that it writes, and not a gate's value.
  static TT_DEVICE constexpr bool is_output(int c) {
    return c < Columns::kCount && !Order::is_value(Columns::offset(c));
  }
  static TT_DEVICE constexpr int output_offset(int c) { return Order::output(Columns::offset(c)); }

  TT_DEVICE int row_of(int r) const { return row_ + Lane::row(r); }

  // From the lane's first column to D's last.
  TT_DEVICE int columns_left(int r) const {
    return row_of(r) < tile_.end_row && !Order::is_value(Lane::first_column()) ? params_.n - column_ : 0;
  }

  TT_DEVICE const u8* start_in(const GemmMatrix& matrix, int r) const {
    return matrix.data + tile_.batch * matrix.batch_bytes + row_of(r) * matrix.line_bytes +
           i64{column_} * kSize;
  }

  TT_DEVICE RowTerms row_terms(int r, int first) const {
    RowTerms terms{epilogue_.row_scale(smaller(row_of(r), tile_.end_row - 1)), {}};
    TT_UNROLL
    for (int c = 0; c < kBatch; c += kVector) {
      if (!form::kReadsC || !is_output(first + c)) continue;
      const int offset = output_offset(first + c);
      load_words_or_zero<kVector * kSize>(terms.c[c / kVector], start_in(params_.c, r) + offset * kSize,
                                          offset < columns_left(r));
    }
    return terms;
  }

  template <class WaveSums>
  TT_DEVICE void write_row(const WaveSums& sums, int r, int first, const RowTerms& row,
                           const ColumnTerms (&columns)[kBatch]) const {
    u8* line = const_cast<u8*>(start_in(params_.d, r));
    const int left = columns_left(r);
    TT_UNROLL
    for (int c = 0; c < kBatch; c += kVector) {
      if (!is_output(first + c)) continue;
      const int offset = output_offset(first + c);
      // Every lane must take part in a shuffle.
      if (!Columns::kPairsLanes && offset >= left) continue;
      const u32* added = row.c[c / kVector];
      u32 words[kWords];
      if constexpr (kOutType == Type::i32) {
        TT_UNROLL
        for (int i = 0; i < kVector; ++i)
          words[i] = params_.whole_alpha * Lane::sum(sums, r, first + c + i) + params_.whole_beta * added[i];
      } else {
        float results[kVector];
        TT_UNROLL
        for (int i = 0; i < kVector; ++i) {
          const float gate = linear(Lane::sum(sums, r, first + c + i), row, columns[c + i]);
          float value = 0;
          if constexpr (Columns::kPairsLanes) value = shuffle_xor(gate, Columns::kValueLane);
          if constexpr (Columns::kPairsRuns) {
            const int paired = c + i + Columns::kRun;
            value = linear(Lane::sum(sums, r, first + paired), row, columns[paired]);
          }
          results[i] =
              epilogue_.plus_c(Epilogue<kOutType>::activated(gate, value), element_of<kSize>(added, i));
        }
        round_all(words, results);
      }
      if (offset < left) store_words<kVector * kSize>(line + offset * kSize, words);
    }
  }

  template <class Sum>
  TT_DEVICE float linear(Sum sum, const RowTerms& row, const ColumnTerms& column) const {
    return epilogue_.linear(static_cast<float>(sum), row.scale, column.scale, column.bias);
  }

  static TT_DEVICE void round_all(u32* words, const float* values) {
    if constexpr (kOutType == Type::i8) {
      TT_UNROLL
      for (int i = 0; i < kVector; ++i) {
        put_element<1>(words, i,
                       static_cast<i32>(round_to_even(smaller(larger(values[i], -128.0F), 127.0F))) & 0xff);
      }
    } else {
      encode_all<kOutType, kVector>(words, values);
    }
  }

  const TiledGemmParams& params_;
  const OutputTile& tile_;
  Epilogue<kOutType> epilogue_;
  int row_;
  int column_;
};

}  // namespace tt
