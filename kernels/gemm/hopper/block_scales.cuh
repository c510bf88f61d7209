#pragma once

#include "kernels/gemm/hopper/schedule.cuh"

// Block scales, in a ring of 2 or 4 buffers that a warp of its own fills. A buffer serves kScaleBufferSlabs
// slabs. It has the scales of the tile's rows of A, and then those of each kScaleGranule of its columns of B.
namespace tt::hopper {

constexpr int kScaledRows = kSwapped ? kTileColumns : kTileRows;
constexpr int kScaleGranules = (kSwapped ? kTileRows : kTileColumns) / kScaleGranule;
constexpr int kScaleLine = kScaledRows + (kSwapped ? kScaleLinePadding : 0);
constexpr int kScaleBufferSteps = kScaleBufferSlabs / kSlabs;

// Places in a buffer.
TT_DEVICE constexpr int a_scale_offset(int slab, int row) {
  return 4 * (kScalesByRow ? row * kScaleBufferSlabs + slab : slab * kScaleLine + row);
}
TT_DEVICE constexpr int b_scale_offset(int slab, int granule) {
  return 4 * ((kScaleLine + granule) * kScaleBufferSlabs + slab);
}

TT_DEVICE u32 scales_full_barrier(u32 buffer) { return empty_barrier(kMostStages + 2 * buffer); }
TT_DEVICE u32 scales_empty_barrier(u32 buffer) { return scales_full_barrier(buffer) + 8; }

// Fills one buffer. Copies by lanes take any strides, but they slow a large tile's products by a tenth, so
// TMA brings A's scales wherever it can.
class ScaleCopy {
 public:
  TT_DEVICE ScaleCopy(const GemmParams& params, const Tile& tile, int first_slab, u32 slot)
      : params_(params),
        tile_(tile),
        first_slab_(first_slab),
        buffer_(scales_address(params) + slot * kScaleBufferBytes),
        full_(scales_full_barrier(slot)) {
    // This warp has few registers, too few to keep each lane's addresses from one buffer to the next.
    pin(lane_);
  }

  TT_DEVICE void start() const {
    const GemmScales& a = params_.output.form.scale_a;
    const Box box = kScalesByRow ? Box{first_slab_, tile_.row} : Box{tile_.row, first_slab_};
    // A box must start at a multiple of 16 bytes.
    if (!kSwapped && params_.has_scale_map && box.x % 4 == 0) {
      if (elect_one_lane()) {
        barrier_expect_more(full_, 4 * kScaleBufferSlabs * kScaledRows);
        load_box(buffer_, params_.scale_map, {box.x, box.y, a.batch_stride != 0 ? tile_.batch : 0, 0}, full_);
      }
      __syncwarp();
    } else if (a.depth_stride <= a.line_stride) {
      copy_along_depth(a);
    } else {
      copy_along_rows(a);
    }
    TT_NO_UNROLL
    for (int granule = own_line(); granule < kScaleGranules; granule += kLinesAtOnce) {
      const int block = tile_.b_column(params_.output, granule * kScaleGranule) / kScaleBlock;
      copy_word(buffer_ + b_scale_offset(own_slab(), granule),
                scale_address(params_.output.form.scale_b, tile_.b_matrix, block, depth(own_slab())));
    }
    barrier_arrive_after_copies(full_);
  }

 private:
  static constexpr int kLinesAtOnce = kWaveSize / kScaleBufferSlabs;

  TT_DEVICE int own_slab() const { return lane_ % kScaleBufferSlabs; }
  TT_DEVICE int own_line() const { return lane_ / kScaleBufferSlabs; }
  TT_DEVICE int depth(int slab) const { return smaller(first_slab_ + slab, params_.last_slab); }

  // In both, neighbouring lanes copy scales that are neighbours in memory.
  TT_DEVICE void copy_along_depth(const GemmScales& a) const {
    const float* scales = scale_address(a, tile_.batch, 0, depth(own_slab()));
    TT_NO_UNROLL
    for (int row = own_line(); row < kScaledRows; row += kLinesAtOnce)
      copy_word(buffer_ + a_scale_offset(own_slab(), row),
                scales + tile_.a_row(params_.output, row) * a.line_stride);
  }
  TT_DEVICE void copy_along_rows(const GemmScales& a) const {
    TT_NO_UNROLL
    for (int row = static_cast<int>(lane_); row < kScaledRows; row += kWaveSize) {
      const float* scales = scale_address(a, tile_.batch, tile_.a_row(params_.output, row));
      TT_NO_UNROLL
      for (int slab = 0; slab < kScaleBufferSlabs; ++slab)
        copy_word(buffer_ + a_scale_offset(slab, row), scales + depth(slab) * a.depth_stride);
    }
  }

  const GemmParams& params_;
  const Tile& tile_;
  int first_slab_;
  u32 buffer_;
  u32 full_;
  u32 lane_ = lane_index();
};

TT_DEVICE void load_scales(const GemmParams& params, const Schedule& schedule) {
  wait_for_previous_kernel();
  RingCursor cursor;
  for (u32 item = schedule.first_item; item < schedule.items; item += schedule.item_stride) {
    const Tile tile = schedule.tile(item);
    TT_NO_UNROLL
    for (u32 step = 0; step < tile.steps; step += kScaleBufferSteps, cursor.advance(kScaleBuffers)) {
      barrier_wait(scales_empty_barrier(cursor.slot), cursor.parity ^ 1);
      ScaleCopy(params, tile, static_cast<int>((tile.first_step + step) * kSlabs), cursor.slot).start();
    }
  }
  wait_for_word_copies();
}

// A consumer warp's place in the ring. Without block scales it does nothing, and promotion is a plain sum.
class ScaleReader {
 public:
  // The scales of one instruction's sums: A's for a thread's two rows, and B's for each granule that it
  // touches. With swap_ab there is one of B, and A's are read as they are needed.
  struct Scales {
    float of_a[2];
    float of_b[kSwapped ? 1 : kInstructionColumns / kScaleGranule + 2];
    u32 of_a_address;
  };

  TT_DEVICE ScaleReader(const GemmParams& params, int first_row)
      : buffers_(scales_address(params)),
        own_offset_(kSwapped ? b_scale_offset(0, first_row / 64) : a_scale_offset(0, first_row + row_of(0))) {
  }

  // For each step of a tile, in order. The last step's scales stay readable until `release_before`.
  TT_DEVICE void move_to(u32 step) {
    if (!form::kBlockScales) return;
    first_slab_ = static_cast<int>(step % kScaleBufferSteps) * kSlabs;
    if (first_slab_ != 0) return;
    barrier_wait(scales_full_barrier(cursor_.slot), cursor_.parity);
    buffer_ = buffers_ + cursor_.slot * kScaleBufferBytes;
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

  // A row block's first instruction reads A's scales, and its others take them from `previous`.
  TT_DEVICE Scales read(int slab_in_step, int block, int first_column, const Scales& previous) const {
    const int slab = first_slab_ + slab_in_step;
    Scales scales{.of_a_address = buffer_ + a_scale_offset(slab, 0)};
    if constexpr (form::kBlockScales && kSwapped) {
      scales.of_b[0] =
          shared_at<float>(buffer_ + own_offset_ + 4 * (slab + block_row(block) / 64 * kScaleBufferSlabs));
    } else if constexpr (form::kBlockScales) {
      TT_UNROLL
      for (int half = 0; half < 2; ++half) {
        scales.of_a[half] = first_column > 0
                                ? previous.of_a[half]
                                : shared_at<float>(scales.of_a_address + own_offset_ +
                                                   a_scale_offset(0, block_row(block) + 8 * half));
      }
      const int first = first_column / kScaleGranule;
      TT_UNROLL
      for (int granule = first; granule * kScaleGranule < first_column + kInstructionColumns; ++granule)
        scales.of_b[granule - first] = shared_at<float>(buffer_ + b_scale_offset(slab, granule));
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
        of_columns =
            shared_at<float2>(scales.of_a_address + a_scale_offset(0, first_column + column + column_of(0)));
      const int granule =
          kSwapped ? 0 : (first_column + column) / kScaleGranule - first_column / kScaleGranule;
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
    if (lane_index() == 0)
      barrier_arrive(scales_empty_barrier((cursor_.slot - behind) % larger(kScaleBuffers, 1)));
  }

  RingCursor cursor_;
  u32 buffers_;
  u32 own_offset_;  // Of the scale of this thread's first row.
  u32 buffer_ = 0;
  int first_slab_ = 0;
};

}  // namespace tt::hopper
