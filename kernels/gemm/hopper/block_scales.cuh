#pragma once

#include "kernels/gemm/hopper/schedule.cuh"

// Block scales, in a ring of 2 or 4 buffers that a warp of its own fills. For each of kScaleBufferSlabs slabs a
// buffer has a line: the scale of each of the tile's rows of A, and then of each kScaleGranule of its columns
// of B.
namespace tt::hopper {

constexpr int kScaledRows = kSwapped ? kTileColumns : kTileRows;
constexpr int kScaleGranules = (kSwapped ? kTileRows : kTileColumns) / kScaleGranule;
constexpr int kScaleLineBytes = 4 * kScaleLine;
constexpr int kScaleBufferBytes = kScaleBufferSlabs * kScaleLineBytes;
constexpr int kScaleBufferSteps = kScaleBufferSlabs / kSlabs;

TT_DEVICE u32 scales_full_barrier(u32 buffer) { return empty_barrier(kMostStages + 2 * buffer); }
TT_DEVICE u32 scales_empty_barrier(u32 buffer) { return scales_full_barrier(buffer) + 8; }

// Neighbouring lanes copy scales that are neighbours in memory, whichever way the caller stored them.
TT_DEVICE void load_scale_buffer(const GemmParams& params, const Tile& tile, int first_slab, u32 buffer) {
  const GemmOutput& output = params.output;
  const GemmScales& a = output.form.scale_a;
  const int lane = lane_index();
  const auto depth = [&](int slab) { return smaller(first_slab + slab, params.last_slab); };
  const int own_slab = lane % kScaleBufferSlabs;
  const int own_line = lane / kScaleBufferSlabs;
  constexpr int kLinesAtOnce = kWaveSize / kScaleBufferSlabs;
  if (a.depth_stride <= a.line_stride) {
    const float* slab_scales = scale_address(a, tile.batch, 0, depth(own_slab));
#pragma unroll 2
    for (int row = own_line; row < kScaledRows; row += kLinesAtOnce)
      copy_word(buffer + own_slab * kScaleLineBytes + 4 * row,
                slab_scales + tile.a_row(output, row) * a.line_stride);
  } else {
    TT_NO_UNROLL
    for (int row = lane; row < kScaledRows; row += kWaveSize) {
      const float* row_scales = scale_address(a, tile.batch, tile.a_row(output, row));
#pragma unroll 2
      for (int slab = 0; slab < kScaleBufferSlabs; ++slab)
        copy_word(buffer + slab * kScaleLineBytes + 4 * row, row_scales + depth(slab) * a.depth_stride);
    }
  }
  TT_NO_UNROLL
  for (int granule = own_line; granule < kScaleGranules; granule += kLinesAtOnce) {
    const int block = tile.b_column(output, granule * kScaleGranule) / kScaleBlock;
    copy_word(buffer + own_slab * kScaleLineBytes + 4 * (kScaledRows + granule),
              scale_address(output.form.scale_b, tile.b_matrix, block, depth(own_slab)));
  }
}

TT_DEVICE void load_scales(const GemmParams& params, const Schedule& schedule) {
  wait_for_previous_kernel();
  RingCursor cursor;
  for (u32 item = schedule.first_item; item < schedule.items; item += schedule.item_stride) {
    const Tile tile = schedule.tile(item);
    TT_NO_UNROLL
    for (u32 step = 0; step < tile.steps; step += kScaleBufferSteps, cursor.advance(kScaleBuffers)) {
      barrier_wait(scales_empty_barrier(cursor.slot), cursor.parity ^ 1);
      load_scale_buffer(params, tile, static_cast<int>((tile.first_step + step) * kSlabs),
                        scales_address(params) + cursor.slot * kScaleBufferBytes);
      barrier_arrive_after_copies(scales_full_barrier(cursor.slot));
    }
  }
  wait_for_word_copies();
}

// A consumer warp's place in the ring. Without block scales it does nothing, and promotion is a plain sum.
class ScaleReader {
 public:
  // The scales of one instruction's sums: A's for a thread's two rows, and B's for each granule that it touches.
  // With swap_ab there is one of B, and A's are read from the line as they are needed.
  struct Scales {
    float of_a[2];
    float of_b[kSwapped ? 1 : kInstructionColumns / kScaleGranule + 2];
    u32 line;
  };

  TT_DEVICE ScaleReader(const GemmParams& params, int first_row)
      : buffers_(scales_address(params)),
        row_offset_(4 * (kSwapped ? kScaledRows + first_row / 64 : first_row + row_of(0))) {}

  // For each step of a tile, in order. The last step's scales stay readable until `release_before`.
  TT_DEVICE void move_to(u32 step) {
    if (!form::kBlockScales) return;
    line_ += kSlabs * kScaleLineBytes;
    if (step % kScaleBufferSteps != 0) return;
    barrier_wait(scales_full_barrier(cursor_.slot), cursor_.parity);
    line_ = buffers_ + cursor_.slot * kScaleBufferBytes;
    cursor_.advance(kScaleBuffers);
  }

  TT_DEVICE void release_before(u32 step) const {
    if (form::kBlockScales && step > 0 && step % kScaleBufferSteps == 0) release(2);
  }
  TT_DEVICE void end_tile() const {
    if constexpr (form::kBlockScales) release(1);
  }

  TT_DEVICE void skip(u32 steps) {
    if constexpr (form::kBlockScales)
      cursor_.skip((steps + kScaleBufferSteps - 1) / kScaleBufferSteps, kScaleBuffers);
  }

  TT_DEVICE Scales read(int slab, int block, int first_column) const {
    Scales scales{.line = line_ + slab * kScaleLineBytes};
    if constexpr (form::kBlockScales && kSwapped) {
      scales.of_b[0] = shared_at<float>(scales.line + row_offset_ + 4 * (block_row(block) / 64));
    } else if constexpr (form::kBlockScales) {
      TT_UNROLL
      for (int half = 0; half < 2; ++half)
        scales.of_a[half] = shared_at<float>(scales.line + row_offset_ + 4 * (block_row(block) + 8 * half));
      const int first = first_column / kScaleGranule;
      TT_UNROLL
      for (int granule = first; granule * kScaleGranule < first_column + kInstructionColumns; ++granule)
        scales.of_b[granule - first] = shared_at<float>(scales.line + 4 * (kScaledRows + granule));
    }
    return scales;
  }

  // Adds one instruction's sums to those of the tile's row block.
  template <class Sums, class Partial>
  TT_DEVICE static void promote(Sums& sums, const Partial& partial, const Scales& scales, int first_column) {
    TT_UNROLL
    for (int column = 0; column < kInstructionColumns; column += 8) {
      float2 of_columns{};
      if constexpr (form::kBlockScales && kSwapped)
        of_columns = shared_at<float2>(scales.line + 4 * (first_column + column + column_of(0)));
      const int granule = kSwapped ? 0 : (first_column + column) / kScaleGranule - first_column / kScaleGranule;
      TT_UNROLL
      for (int i = 0; i < 4; ++i) {
        const float of_a = !kSwapped ? scales.of_a[i / 2] : i % 2 == 0 ? of_columns.x : of_columns.y;
        Sum& sum = sums[(first_column + column) / 2 + i];
        sum = form::kBlockScales ? multiply_add(of_a * scales.of_b[granule], partial[column / 2 + i], sum)
                                 : sum + partial[column / 2 + i];
      }
    }
  }

 private:
  // The buffer that lies so many behind the cursor.
  TT_DEVICE void release(u32 behind) const {
    __syncwarp();
    if (lane_index() == 0) barrier_arrive(scales_empty_barrier((cursor_.slot - behind) % larger(kScaleBuffers, 1)));
  }

  RingCursor cursor_;
  u32 buffers_;
  u32 row_offset_;
  u32 line_ = 0;
};

}  // namespace tt::hopper
