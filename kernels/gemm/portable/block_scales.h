#pragma once

#include "kernels/gemm/portable/shape.h"

namespace tt {

// With block scales, the products of each 128 of K are summed apart, and then scaled and added to the totals.
// A block's scales are loaded while it is multiplied.
class BlockSums {
 public:
  // Blocks end at multiples of this much of a step.
  static constexpr int kGrain = smaller(lowest_bit(config::block_k), kScaleBlock);

  TT_DEVICE BlockSums(const Params& params, const OutputTile& tile, int first_k, int end_k)
      : params_(params), tile_(tile), k_(first_k), last_k_(end_k - 1) {
    load_scales();
  }

  TT_DEVICE WaveSums& sums() { return sums_; }

  // Call it after each kGrain of K.
  TT_DEVICE void advance(WaveSums& totals) {
    k_ += kGrain;
    if (is_within_block()) return;
    add_to(totals);
    load_scales();
  }

  TT_DEVICE void finish(WaveSums& totals) {
    if (is_within_block()) add_to(totals);
  }

 private:
  static constexpr int kSharers = config::scale_run;

  TT_DEVICE bool is_within_block() const { return kGrain < kScaleBlock && k_ % kScaleBlock != 0; }

  // The addresses are worked out anew each time, as keeping them would take two registers each.
  TT_DEVICE void load_scales() {
    const int block = smaller(k_, last_k_) / kScaleBlock;
    const int zero = static_cast<int>(hidden(0));
    TT_UNROLL
    for (int r = 0; r < Lane::kRows; ++r) {
      const int row = smaller(tile_.row + Lane::first_row() + zero + Lane::row(r), tile_.end_row - 1);
      row_scales_[r] = *scale_address(params_.form.scale_a, tile_.batch, row, block);
    }
    TT_UNROLL
    for (int c = 0; c < Columns::kCount; c += kSharers) {
      const u32 column =
          b_column<Columns::Order>(tile_, Lane::first_column() + zero + Columns::offset(c), params_.n);
      column_scales_[c / kSharers] =
          *scale_address(params_.form.scale_b, tile_.b_matrix, static_cast<int>(column / kScaleBlock), block);
    }
  }

  TT_DEVICE void add_to(WaveSums& totals) {
    TT_UNROLL
    for (int i = 0; i < kStepsM * kStepsN; ++i) {
      Mma::Sums& total = totals[i / kStepsN][i % kStepsN];
      Mma::Sums& part = sums_[i / kStepsN][i % kStepsN];
      TT_UNROLL
      for (int e = 0; e < kLaneSums; ++e) {
        const int r = i / kStepsN * Mma::kLaneRows + e / Mma::kLaneColumns;
        const int c = i % kStepsN * Mma::kLaneColumns + e % Mma::kLaneColumns;
        total[e] = multiply_add(part[e], row_scales_[r] * column_scales_[c / kSharers], total[e]);
        part[e] = 0;
      }
    }
  }

  const Params& params_;
  const OutputTile& tile_;
  int k_;
  int last_k_;
  WaveSums sums_ = {};
  float row_scales_[Lane::kRows];
  float column_scales_[Columns::kCount / kSharers];
};

}  // namespace tt
