#pragma once

#include "kernels/attention/portable/softmax.h"

namespace tt {

struct Totals {
  float greatest;
  float sum;
};

// Writes a row of the output, from a column of the block's on, and the row's log-sum-exp.
class FinalRow {
 public:
  struct Target {
    const Work& work;
    float value_scale;
  };

  TT_DEVICE FinalRow(const Target& target, int row, int block_column, Totals totals)
      : params_(target.work.params), factor_(totals.sum == 0 ? 0 : target.value_scale / totals.sum) {
    const Work& work = target.work;
    if constexpr (config::sinks != 0) {
      const float sink = params_.sinks[work.head_of(row)] * kNaturalToScore;
      const float greatest = maximum(totals.greatest, sink);
      const float shrink = weight_of(totals.greatest, base_for(greatest));
      totals = {greatest, totals.sum * shrink + weight_of(sink, base_for(greatest), kWeightBoost)};
      factor_ = totals.sum == 0 ? 0 : target.value_scale * shrink / totals.sum;
    }
    const int column = work.first_column + block_column;
    start_ = const_cast<u8*>(work.row_in(params_.out, row)) + column * column_bytes();
    columns_ = row < work.rows ? params_.dim_v - column : 0;
    if (params_.lse == nullptr || column != 0 || row >= work.rows) return;
    *work.lse_of(row) =
        totals.greatest * (kScoreToLog2 / kLog2E) + (fast_log2(totals.sum) - kWeightBoost) / kLog2E;
  }

  template <int kCount>
  TT_DEVICE void write(int offset, const Array<float, kCount>& run) const {
    constexpr int kVector = smaller(kCount, config::out_vector);
    TT_UNROLL
    for (int first = 0; first < kCount; first += kVector) {
      float values[kVector];
      TT_UNROLL
      for (int i = 0; i < kVector; ++i) values[i] = run[first + i] * factor_;
      u32 words[words_in(kVector * size_of(kOutType))];
      encode_all<kOutType, kVector>(words, values);
      if (offset + first < columns_) {
        store_words<kVector * size_of(kOutType)>(start_ + (offset + first) * column_bytes(), words);
      }
    }
  }

 private:
  TT_DEVICE i64 column_bytes() const {
    return config::out_vector > 1 ? size_of(kOutType) : params_.out.column_bytes;
  }

  const Params& params_;
  float factor_;
  u8* start_;
  int columns_;
};

// Leaves a row unfinished, in shared or global memory, to be merged with those of other keys.
class PartialRow {
 public:
  struct Target {
    float* partial;
    int rows;
  };

  TT_DEVICE PartialRow(const Target& target, int row, int column, Totals totals)
      : start_(target.partial + row * kPartialRowFloats + column), exists_(row < target.rows) {
    if (column == 0) write(config::block_dv, Array<float, 2>{{totals.greatest, totals.sum}});
  }

  template <int kCount>
  TT_DEVICE void write(int offset, const Array<float, kCount>& run) const {
    const auto words = bit_cast<Array<u32, kCount>>(run);
    if (exists_) store_words<4 * kCount>(reinterpret_cast<u8*>(start_ + offset), words.items);
  }

 private:
  float* start_;
  bool exists_;
};

template <class Row>
TT_DEVICE void write_rows(const RunningRows& running, const typename Row::Target& target) {
  constexpr int kCount = smaller(Pv::kRun, 4);
  TT_UNROLL
  for (int index = 0; index < kRowSteps * Qk::kLaneRows; ++index) {
    const int i = index / Qk::kLaneRows;
    const int r = index % Qk::kLaneRows;
    const Row row(target, lane_row(i, r), wave_column() + Pv::first_column(),
                  {running.greatest[i][r], running.sum[i][r]});
    TT_UNROLL
    for (int c = 0; c < kColumnSteps * Pv::kLaneColumns; c += kCount) {
      Array<float, kCount> run;
      TT_UNROLL
      for (int e = 0; e < kCount; ++e) {
        run[e] = running.outputs[i][c / Pv::kLaneColumns][r * Pv::kLaneColumns + c % Pv::kLaneColumns + e];
      }
      row.write(column_offset(c), run);
    }
  }
}

// Four columns of an unfinished row.
struct Piece {
  Array<float, 4> values;
  Totals totals;
};

TT_DEVICE Piece read_piece(const float* partial_row, int column) {
  Array<u32, 6> words;
  load_words<16>(&words[0], reinterpret_cast<const u8*>(partial_row + column));
  load_words<8>(&words[4], reinterpret_cast<const u8*>(partial_row + config::block_dv));
  return bit_cast<Piece>(words);
}

TT_DEVICE void absorb(Piece& all, const Piece& more) {
  const float greatest = maximum(all.totals.greatest, more.totals.greatest);
  const float own = weight_of(all.totals.greatest, base_for(greatest));
  const float other = weight_of(more.totals.greatest, base_for(greatest));
  TT_UNROLL
  for (int i = 0; i < 4; ++i) all.values[i] = all.values[i] * own + more.values[i] * other;
  all.totals = {greatest, all.totals.sum * own + more.totals.sum * other};
}

// Merges partial rows in their order, with kBatch loads in flight for each thread.
template <int kBatch, class Row>
TT_DEVICE void merge_rows(const float* partials, int count, int rows, const typename Row::Target& target) {
  constexpr int kPieces = config::block_dv / 4;
  TT_NO_UNROLL
  for (int index = thread_index(); index < rows * kPieces; index += kThreads) {
    const int row = index / kPieces;
    const int column = index % kPieces * 4;
    Piece total{{}, {-infinity(), 0}};
    TT_NO_UNROLL
    for (int first = 0; first < count; first += kBatch) {
      Piece pieces[kBatch];
      TT_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        pieces[i] = read_piece(
            partials + smaller(first + i, count - 1) * kPartialFloats + row * kPartialRowFloats, column);
        if (first + i >= count) pieces[i].totals.greatest = -infinity();
      }
      TT_UNROLL
      for (int i = 0; i < kBatch; ++i) absorb(total, pieces[i]);
    }
    Row(target, row, column, total.totals).write(0, total.values);
  }
}

template <class Row>
TT_DEVICE void write_block(const RunningRows& running, int rows, const u8* shared,
                           const typename Row::Target& target) {
  if constexpr (kKeyWaves == 1) {
    write_rows<Row>(running, target);
  } else {
    merge_rows<kKeyWaves, Row>(reinterpret_cast<const float*>(shared), kKeyWaves, rows, target);
  }
}

// Waves that shared out keys merge through shared memory. Blocks that did merge through global memory, in
// whichever of them ends last.
TT_DEVICE void write_output(const RunningRows& running, const Work& work, u8* shared) {
  const Params& params = work.params;
  if constexpr (kKeyWaves > 1) {
    barrier();
    write_rows<PartialRow>(running,
                           {reinterpret_cast<float*>(shared) + key_wave() * kPartialFloats, work.rows});
    barrier();
  }
  const FinalRow::Target output{work, scale_at(params.v_scale)};
  if (work.parts() == 1) return write_block<FinalRow>(running, work.rows, shared, output);

  float* partials = params.partial_rows + work.first_partial() * kPartialFloats;
  write_block<PartialRow>(running, work.rows, shared, {partials + work.part() * kPartialFloats, work.rows});
  if (arrives_last(params.counters + work.tile, work.parts(), reinterpret_cast<int*>(shared))) {
    merge_rows<8, FinalRow>(partials, work.parts(), work.rows, output);
  }
}

}  // namespace tt
