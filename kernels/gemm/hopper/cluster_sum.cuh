#pragma once

#include "kernels/gemm/hopper/tile.cuh"

namespace tt::hopper {

// The blocks of a cluster hold the parts of K. Each leaves its sums where its stages were, laid out as D
// is, and then adds up a share of the tile in the order of the parts.
class ClusterSum {
 public:
  // `first_row` is the warp's own, within the tile.
  TT_DEVICE static void deposit(const Accumulators& sums, int first_row) {
    TT_UNROLL
    for (int block = 0; block < kRowBlocks; ++block) {
      TT_UNROLL
      for (int i = 0; i < kTileColumns / 2; ++i) {
        const Position at = in_output(first_row + block_row(block) + row_of(i), column_of(i));
        shared_at<Sum>(address(at.row, at.column)) = sums[block][i];
      }
    }
  }

  TT_DEVICE static void add_and_store(const Output& output, const Tile& tile, u32 rank, u32 parts) {
    constexpr int kThreads = kConsumers * kWarpgroupThreads;
    constexpr int kOutWidth = kSwapped ? kOutRows : kOutColumns;
    const Position corner = in_output(tile.row, tile.column);
    for (u32 quad = rank * kThreads + thread_index(); quad < kOutRows * kOutColumns / 4;
         quad += parts * kThreads) {
      const int row = quad / (kOutWidth / 4);
      const int column = quad % (kOutWidth / 4) * 4;
      if (!output.holds(corner.row + row, corner.column + column)) continue;
      output.finish_quad(corner.row + row, corner.column + column, [&](Sum(&sums)[4], int half) {
        u32 words[kMostClusterBlocks][4];
        TT_UNROLL
        for (u32 part = 0; part < kMostClusterBlocks; ++part) {
          if (part < parts)
            load_cluster(words[part], in_block(address(row, column + half * kOutWidth), part));
        }
        TT_UNROLL
        for (u32 i = 0; i < kMostClusterBlocks * 4; ++i) {
          if (i / 4 < parts) sums[i % 4] += bit_cast<Sum>(words[i / 4][i % 4]);
        }
      });
    }
  }

 private:
  static constexpr int kWidth = kSwapped ? kTileRows : kTileColumns;

  TT_DEVICE static u32 address(int row, int column) {
    return stage_address(0) + (row * (kWidth + kClusterSumPadding) + column) * 4;
  }
};

}  // namespace tt::hopper
