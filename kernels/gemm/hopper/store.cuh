#pragma once

#include "kernels/gemm/hopper/ring.cuh"
#include "kernels/gemm/hopper/values.cuh"

// Two ways from a warp's accumulators to D: direct, or through staging buffers.
namespace tt::hopper {

// `row` and `column` are those of the warp's corner.
TT_DEVICE void store_directly(const Output& output, const TileValues& values, const Accumulators& sums,
                              int row, int column) {
  TT_UNROLL
  for (int block = 0; block < kOutRowBlocks; ++block) {
    TT_UNROLL
    for (int first = 0; first < kOutColumns; first += 8) {
      const TileValues::Quad quad = values.quad(sums, block, first);
      TT_UNROLL
      for (int i = 0; i < 4; i += kSwapped ? 1 : 2) {
        const Position at = in_output(row + 64 * block + row_of(i), column + first + column_of(i));
        if constexpr (kSwapped) {
          output.store({quad[i]}, at.row, at.column);
        } else {
          output.store({quad[i], quad[i + 1]}, at.row, at.column);
        }
      }
    }
  }
}

// Each warp passes its rows through its own buffers, a chunk of columns at a time, so warps never wait
// for each other. A chunk is laid out as its box of D is.
class StagedStore {
 public:
  // `first_row` is the warp's own, within a tile.
  TT_DEVICE StagedStore(const GemmParams& params, StageRing& ring, int warp, int first_row)
      : params_(params), ring_(ring), warp_(warp), first_row_(first_row) {}

  TT_DEVICE void store(const Output& output, const TileValues& values, const Accumulators& sums,
                       const Tile& tile) {
    TT_UNROLL
    for (int index = 0; index < kChunks * kOutRowBlocks; ++index) {
      const int chunk_index = index / kOutRowBlocks;
      const int block = index % kOutRowBlocks;
      const int first = chunk_index * kChunkColumns;
      const Chunk chunk{next_buffer(), smaller(kChunkColumns, kOutColumns - first),
                        tile.row + first_row_ + 64 * block, tile.column + first};
      if (kResidualSteps > 0 && chunk_index % kStageChunks == 0 && block == 0) ring_.wait();
      // Beside the largest tiles there are too few registers for a whole chunk.
      TT_UNROLL
      for (int offset = 0; offset < chunk.columns; offset += 16) {
        const Words words = encoded(chunk, output, values, sums, block, first, offset);
        if (offset == 0) wait_for_buffer();
        write(words, chunk, offset);
      }
      if constexpr (kAlignedOutput) fence_for_async();
      __syncwarp();
      const bool ends_stage = (chunk_index + 1) % kStageChunks == 0 || chunk_index + 1 == kChunks;
      if (kResidualSteps > 0 && ends_stage && block + 1 == kOutRowBlocks) {
        ring_.release(ring_.slot());
        ring_.advance();
      }
      drain(chunk, output, tile.output_batch);
    }
  }

  TT_DEVICE void finish() const {
    if constexpr (kAlignedOutput) wait_for_store_sources<0>();
  }

 private:
  // A lane's share of 16 columns.
  using Words = Array<u32, 2 * kOutBytes>;

  TT_DEVICE u32 next_buffer() {
    next_ ^= params_.staging_buffers - 1;
    return staging_address(params_, warp_) + next_ * kStagingBufferBytes;
  }

  TT_DEVICE void wait_for_buffer() const {
    if constexpr (kAlignedOutput) {
      wait_for_store_sources<1>();
      if (params_.staging_buffers == 1) wait_for_store_sources<0>();
    }
    __syncwarp();
  }

  struct Chunk {
    u32 buffer;
    int columns;
    int first_row;
    int first_column;

    TT_DEVICE Position corner() const { return in_output(first_row, first_column); }
    TT_DEVICE int width() const { return kSwapped ? 16 : columns; }  // In D, as is the height.
    TT_DEVICE int height() const { return kSwapped ? columns : 16; }

    TT_DEVICE u32 address(int row, int column) const {
      if (kSwapped) return buffer + (column * 16 + row) * kOutBytes;
      if (columns == kChunkColumns) return buffer + swizzled(row, column * kOutBytes);
      return buffer + (row * columns + column) * kOutBytes;
    }
  };

  // C for the 16 columns that start at the chunk's column `offset`.
  TT_DEVICE Array<u32, 8> c_bits(const Chunk& chunk, const Output& output, int block, int first,
                                 int offset) const {
    const auto staged = [&](int row, int column) {
      return ring_.address() + first / kChunkColumns % kStageChunks * kRowsOperandBytes +
             (first_row_ + 64 * block) * kRowBytes + swizzled(row, (offset + column) * kOutBytes);
    };
    u32 pairs[4] = {};
    if constexpr (kResidualSteps > 0 && kOutBytes == 2)
      load_matrices<false>(pairs, staged(lane_index() % 16, lane_index() / 16 * 8));
    Array<u32, 8> bits;
    TT_UNROLL
    for (int i = 0; i < 8; ++i) {
      if constexpr (kResidualSteps == 0) {
        const Position at =
            in_output(chunk.first_row + row_of(i), chunk.first_column + offset + column_of(i));
        bits[i] = output.c_bits(at.row, at.column);
      } else if constexpr (kOutBytes == 2) {
        bits[i] = i % 2 == 0 ? pairs[i / 2] & 0xffff : pairs[i / 2] >> 16;
      } else {
        bits[i] = shared_at<u32>(staged(row_of(i), column_of(i)));
      }
    }
    return bits;
  }

  TT_DEVICE Words encoded(const Chunk& chunk, const Output& output, const TileValues& values,
                          const Accumulators& sums, int block, int first, int offset) const {
    const TileValues::Quad quads[2] = {values.quad(sums, block, first + offset),
                                       values.quad(sums, block, first + offset + 8)};
    const Array<u32, 8> c = c_bits(chunk, output, block, first, offset);
    Words words;
    TT_UNROLL
    for (int i = 0; i < 8; i += 2) {
      const Value low = quads[i / 4][i % 4];
      const Value high = quads[i / 4][i % 4 + 1];
      if constexpr (kOutBytes == 2) {
        words[i / 2] =
            encode_pair(kOutType, output.epilogue.plus_c(low, c[i]), output.epilogue.plus_c(high, c[i + 1]));
      } else if constexpr (kOutBytes == 4) {
        words[i] = output.encoded(low, c[i]);
        words[i + 1] = output.encoded(high, c[i + 1]);
      }
    }
    return words;
  }

  TT_DEVICE static void write(const Words& words, const Chunk& chunk, int offset) {
    if constexpr (kOutBytes == 2) {
      const int lane = lane_index();
      store_matrices<kSwapped>(kSwapped ? chunk.address(lane & 8, offset + lane / 16 * 8 + lane % 8)
                                        : chunk.address(lane % 16, offset + lane / 16 * 8),
                               {words[0], words[1], words[2], words[3]});
    } else if constexpr (kOutBytes == 4) {
      TT_UNROLL
      for (int i = 0; i < 8; i += kSwapped ? 1 : 2) {
        const u32 address = chunk.address(row_of(i), offset + column_of(i));
        if constexpr (kSwapped) {
          shared_at<u32>(address) = words[i];
        } else {
          shared_at<uint2>(address) = {words[i], words[i + 1]};
        }
      }
    }
  }

  // TMA stops at D's edge, but not at a group's.
  TT_DEVICE void drain(const Chunk& chunk, const Output& output, int batch) const {
    if constexpr (!kAlignedOutput) return drain_elements(chunk, output);
    const Position corner = chunk.corner();
    const bool is_whole = !form::kGrouped || corner.row + chunk.height() <= output.end_m();
    if (!is_whole) drain_vectors(chunk, output);
    if (elect_one_lane()) {
      if (is_whole) {
        store_box(chunk.columns == kChunkColumns ? params_.output_map : params_.output_tail_map,
                  {corner.column, corner.row, batch, 0}, chunk.buffer);
      }
      commit_stores();
    }
  }

  TT_DEVICE static void drain_vectors(const Chunk& chunk, const Output& output) {
    constexpr int kVector = 16 / kOutBytes;
    const Position corner = chunk.corner();
    const int across = chunk.width() / kVector;
    const int vectors = across * larger(output.end_m() - corner.row, 0);
    TT_NO_UNROLL
    for (int vector = lane_index(); vector < vectors; vector += kWaveSize) {
      const Position own{vector / across, vector % across * kVector};
      const Position at = in_output(own.row, own.column);
      if (!output.holds(corner.row + own.row, corner.column + own.column)) continue;
      const uint4 words = shared_at<uint4>(chunk.address(at.row, at.column));
      store_global(output.address(corner.row + own.row, corner.column + own.column),
                   {words.x, words.y, words.z, words.w});
    }
  }

  // Rows that TMA cannot take are written an element to a lane, which still fills whole sectors.
  TT_DEVICE void drain_elements(const Chunk& chunk, const Output& output) const {
    const Position corner = chunk.corner();
    const int lanes_across = chunk.width() % 32 == 0 ? 32 : 16;
    const Position own{lane_index() / lanes_across, lane_index() % lanes_across};
    OutBits* to = output.address(corner.row + own.row, corner.column + own.column);
#pragma unroll 4
    for (int row = 0; row < chunk.height();
         row += 32 / lanes_across, to += 32 / lanes_across * params_.output.d_ld) {
      TT_UNROLL
      for (int column = 0; column < chunk.width(); column += lanes_across) {
        const Position at = in_output(own.row + row, own.column + column);
        const OutBits bits = shared_at<OutBits>(chunk.address(at.row, at.column));
        if (output.holds(corner.row + own.row + row, corner.column + own.column + column)) to[column] = bits;
      }
    }
  }

  const GemmParams& params_;
  StageRing& ring_;
  int warp_;
  int first_row_;
  u32 next_ = 0;
};

}  // namespace tt::hopper
