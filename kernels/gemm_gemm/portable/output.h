#pragma once

#include "kernels/gemm_gemm/portable/shape.h"

namespace tt {

// A block's tile of D.
class OutputTile {
 public:
  TT_DEVICE OutputTile(const Params& params, u32 batch, int row, int column)
      : line_bytes_(params.d.line_bytes),
        corner_(const_cast<u8*>(params.d.data) + batch * params.d.batch_bytes + offset({row, column})),
        scale_(params.output_scale),
        rows_(smaller(params.m - row, config::block_m)),
        columns_(params.o - column) {}

  TT_DEVICE int rows() const { return rows_; }

  template <int kCount>
  TT_DEVICE void write(Place start, const Array<float, kCount>& run) const {
    constexpr int kVector = smaller(kCount, config::d_vector);
    TT_UNROLL
    for (int first = 0; first < kCount; first += kVector) {
      float values[kVector];
      TT_UNROLL
      for (int i = 0; i < kVector; ++i) values[i] = run[first + i] * scale_;
      u32 words[words_in(kVector * size_of(kOutType))];
      encode_all<kOutType, kVector>(words, values);
      if (start.line < rows_ && start.element + first < columns_)
        store_words<kVector * size_of(kOutType)>(corner_ + offset({start.line, start.element + first}),
                                                 words);
    }
  }

 private:
  TT_DEVICE i64 offset(Place place) const {
    if (config::trans_out) place = {place.element, place.line};
    return place.line * line_bytes_ + i64{place.element} * size_of(kOutType);
  }

  i64 line_bytes_;
  u8* corner_;
  float scale_;
  int rows_;
  int columns_;
};

constexpr int kPartialFloats = config::block_m * config::block_o;

// Adds the parts in the order of N, so the result does not depend on which block does it.
TT_DEVICE void add_parts(const float* partial_sums, int parts, const OutputTile& output) {
  // Each thread has this many loads in flight.
  constexpr int kPieces = 4;
  constexpr int kParts = 4;
  const int floats = output.rows() * config::block_o;
  TT_NO_UNROLL
  for (int start = 4 * thread_index(); start < floats; start += 4 * kThreads * kPieces) {
    Array<float, 4> totals[kPieces] = {};
    TT_NO_UNROLL
    for (int first_part = 0; first_part < parts; first_part += kParts) {
      u32 words[kParts * kPieces][4];
      TT_UNROLL
      for (int i = 0; i < kParts * kPieces; ++i) {
        const int part = first_part + i / kPieces;
        const int at = start + i % kPieces * 4 * kThreads;
        load_words_or_zero<16>(words[i],
                               reinterpret_cast<const u8*>(partial_sums + part * kPartialFloats + at),
                               part < parts && at < floats);
      }
      TT_UNROLL
      for (int i = 0; i < 4 * kParts * kPieces; ++i)
        totals[i / 4 % kPieces][i % 4] += bit_cast<float>(words[i / 4][i % 4]);
    }
    TT_UNROLL
    for (int piece = 0; piece < kPieces; ++piece) {
      const int at = start + piece * 4 * kThreads;
      output.write({at / config::block_o, at % config::block_o}, totals[piece]);
    }
  }
}

// With parts of N, each leaves its sums in global memory, and the last to end adds them up.
TT_DEVICE void write_output(const Second::Sums& sums, const Params& params, u32 tile,
                            const OutputTile& output, u8* shared) {
  if (params.parts == 1) {
    return Second::for_each_run(sums, [&](Place lane, Place step, const auto& run) {
      output.write({lane.line + step.line, lane.element + step.element}, run);
    });
  }
  float* partial_sums = params.partial_sums + i64{tile} * params.parts * kPartialFloats;
  float* own = partial_sums + block_y() * kPartialFloats;
  Second::for_each_run(sums, [&](Place lane, Place step, const auto& run) {
    const auto words = bit_cast<Array<u32, sizeof(run) / 4>>(run);
    float* to =
        own + (lane.line * config::block_o + lane.element) + (step.line * config::block_o + step.element);
    if (lane.line + step.line < output.rows())
      store_words<sizeof(run)>(reinterpret_cast<u8*>(to), words.items);
  });
  if (arrives_last(params.counters + tile, params.parts, reinterpret_cast<int*>(shared)))
    add_parts(partial_sums, params.parts, output);
}

}  // namespace tt
