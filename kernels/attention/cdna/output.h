#pragma once

#include "kernels/attention/cdna/softmax.h"

namespace tt {

// Four neighbouring columns of a row, not yet divided by its sum.
struct Quad {
  int column;
  Vector<float, 4> values;
};

constexpr int kRowQuads = config::dim / 4;

// What some of a row's keys give.
struct Partial {
  Vector<float, 4> values = {};
  Totals totals;

  template <int kCount>
  TT_DEVICE void absorb(const Partial (&others)[kCount]) {
    float base = totals.base;
    TT_UNROLL
    for (const Partial& other : others) base = maximum(base, other.totals.base);
    const float shrink = fast_exp2(totals.base - base);
    values *= shrink;
    totals = {base, totals.sum * shrink};
    TT_UNROLL
    for (const Partial& other : others) {
      const float weight = fast_exp2(other.totals.base - base);
      values += other.values * weight;
      totals.sum += other.totals.sum * weight;
    }
  }
};

// Writes a block's rows. If the keys are split, each block parks its rows in global memory, and the last to
// end merges them in their order. They bypass the L2, so nobody has to write it back.
class Output {
 public:
  TT_DEVICE explicit Output(const Work& work)
      : work_(work),
        parts_(work.parts),
        parked_{work.params.partial_rows + work.first_partial * kPartBytes, parts_ * kPartBytes},
        value_scale_(kIsFp8 ? scale_or_one(work.params.v_scale) : 1) {}

  // Column 0 must come first, in the lane that has it.
  template <int kCount>
  TT_DEVICE void write(int row, Totals totals, const Quad (&quads)[kCount]) const {
    if (row >= work_.rows) return;
    if (parts_ == 1) return finish(row, totals, quads);
    const u32 start = work_.part * kPartBytes + row * kParkedRowBytes;
    TT_UNROLL
    for (const Quad& quad : quads) park(start + 4 * quad.column, quad.values);
    if (quads[0].column == 0) park(start + 4 * config::dim, Vector<float, 4>{totals.base, totals.sum, 0, 0});
  }

  // Every thread calls this last.
  TT_DEVICE void merge_parts(u8* shared) const {
    if (parts_ == 1) return;
    if (!arrives_last_unfenced(work_.params.counters + work_.tile, parts_, reinterpret_cast<int*>(shared)))
      return;
    if (parts_ <= 4) return merge<4>();
    merge<16>();
  }

 private:
  // A parked row is its columns and then its totals.
  static constexpr u32 kParkedRowBytes = 4 * config::dim + 16;
  static constexpr u32 kPartBytes = config::block_q * kParkedRowBytes;
  static_assert(kPartBytes == config::part_bytes);

  TT_DEVICE void park(u32 offset, Vector<float, 4> values) const {
    store_to<Scope::device>(parked_, offset, bit_cast<WordVector<4>>(values));
  }

  TT_DEVICE Partial parked(u32 part, int row, int column) const {
    const u32 start = part * kPartBytes + row * kParkedRowBytes;
    Partial partial{bit_cast<Vector<float, 4>>(load_from<16, Scope::device>(parked_, start + 4 * column)),
                    bit_cast<Totals>(load_from<8, Scope::device>(parked_, start + 4 * config::dim))};
    if (part >= parts_) partial.totals.base = kNoBase;
    return partial;
  }

  // A thread loads kBatch parts at once.
  template <int kBatch>
  TT_DEVICE void merge() const {
    const int column = thread_index() % kRowQuads * 4;
    TT_NO_UNROLL
    for (int row = thread_index() / kRowQuads; row < work_.rows; row += kThreads / kRowQuads) {
      Partial all;
      TT_NO_UNROLL
      for (u32 first = 0; first < parts_; first += kBatch) {
        Partial batch[kBatch];
        TT_UNROLL
        for (int i = 0; i < kBatch; ++i) batch[i] = parked(first + i, row, column);
        all.absorb(batch);
      }
      finish<1>(row, all.totals, {{column, all.values}});
    }
  }

  template <int kCount>
  TT_DEVICE void finish(int row, Totals totals, const Quad (&quads)[kCount]) const {
    float shrink = 1;
    if constexpr (config::sinks != 0) {
      const float sink = work_.params.sinks[work_.head_of(row)] * kLog2E;
      const float base = maximum(totals.base, sink);
      shrink = fast_exp2(totals.base - base);
      totals = {base, totals.sum * shrink + fast_exp2(sink - base)};
    }
    const float factor = totals.sum == 0 ? 0 : value_scale_ * shrink / totals.sum;
    u8* start = const_cast<u8*>(work_.row_in(work_.params.out, row));
    TT_UNROLL
    for (const Quad& quad : quads) {
      const Vector<float, 4> values = quad.values * factor;
      const u32 words[] = {encode_pair(kOutType, values[0], values[1]),
                           encode_pair(kOutType, values[2], values[3])};
      store_words<8>(start + 2 * quad.column, words);
    }
    if (work_.params.lse != nullptr && quads[0].column == 0)
      *work_.lse_of(row) = (totals.base + fast_log2(totals.sum)) / kLog2E;
  }

  const Work& work_;
  u32 parts_;
  Buffer parked_;
  float value_scale_;
};

}  // namespace tt
