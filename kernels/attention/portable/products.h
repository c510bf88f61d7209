#pragma once

#include "kernels/attention/portable/work.h"

namespace tt {

// Brings successive steps of keys or of values into a ring of tiles in shared memory.
template <class Tile, class Source, int kVector, bool kKeysAreRows>
class Ring {
 public:
  TT_DEVICE Ring(const Source& source, u8* tiles) : source_(source), tiles_(tiles) {}

  TT_DEVICE void start() {
    copy_.start(source_, tiles_ + write_);
    keep_loads_early();
  }
  TT_DEVICE void finish() {
    keep_loads_early();
    copy_.finish(source_, tiles_ + write_);
    close_copy_group();
    source_ = kKeysAreRows ? source_.from(config::block_k, 0) : source_.from(0, config::block_k);
    write_ = following(write_);
  }
  TT_DEVICE u8* take() {
    u8* tile = tiles_ + read_;
    read_ = following(read_);
    return tile;
  }

 private:
  static TT_DEVICE int following(int offset) {
    return config::stages == 1 || offset == (config::stages - 1) * Tile::kBytes ? 0 : offset + Tile::kBytes;
  }

  Source source_;
  u8* tiles_;
  int read_ = 0;
  int write_ = 0;
  TileCopy<Tile, Source, kVector, kThreads> copy_;
};

using KeyRing = Ring<TileK, WindowK, config::k_vector, true>;
using ValueRing = Ring<TileV, WindowV, config::v_vector, false>;

template <class Source>
TT_DEVICE Source window_of(const Work& work, const HeadsTensor& tensor, i64 line_bytes, int rows, int depth) {
  if constexpr (kIsPaged) {
    const PackedSequences& sequences = work.params.grid.sequences;
    return {work.key_head_in(tensor),
            line_bytes,
            rows,
            depth,
            tensor.batch_bytes,
            sequences.block_table + work.share.index * sequences.table_stride,
            larger(work.length - 1, 0) / Source::kPageLines,
            sequences.key_tokens - 1};
  } else {
    return {work.key_head_in(tensor), line_bytes, rows, depth};
  }
}

TT_DEVICE WindowK keys_of(const Work& work) {
  const HeadsTensor& k = work.params.k;
  return window_of<WindowK>(work, k, WindowK::kAlongDepth ? k.row_bytes : k.column_bytes, work.keys.end,
                            work.params.dim_qk);
}

TT_DEVICE WindowV values_of(const Work& work) {
  const HeadsTensor& v = work.params.v;
  return window_of<WindowV>(work, v, WindowV::kAlongDepth ? v.column_bytes : v.row_bytes, work.params.dim_v,
                            work.keys.end);
}

template <class Tile, int kVector, class Source>
TT_DEVICE void copy_tile(const Source& source, u8* tile) {
  TileCopy<Tile, Source, kVector, kThreads> copy;
  copy.start(source, tile);
  copy.finish(source, tile);
}

TT_DEVICE void await_all_copies() {
  close_copy_group();
  wait_for_copy_groups<0>();
  barrier();
}

// RDNA's scheduler would read operands ahead until no register is left, and then some are spilled.
TT_DEVICE void limit_read_ahead() {
  if (TT_AMD && kWaveSize == 32 && !kIsFma) keep_loads_early();
}

// The first product.
class Scorer {
 public:
  using Sums = Qk::Sums[kRowSteps][kKeySteps];

  TT_DEVICE Scorer(const Work& work, u8* shared) : work_(work), tile_(shared + kQueriesStart) {
    if constexpr (kQueries != Queries::in_chunks) copy_queries(0);
    if constexpr (kQueries == Queries::in_registers) {
      await_all_copies();
      TT_UNROLL
      for (int slice = 0; slice < kSlices; ++slice) load_queries(held_[slice], slice);
      barrier();
    }
  }

  // With chunks, `keys` is only room for them, and they are fetched here.
  TT_DEVICE void multiply(Sums& sums, u8* keys, int first_key) const {
    if constexpr (kQueries == Queries::in_chunks) {
      TT_NO_UNROLL
      for (int k = 0; k < work_.params.dim_qk; k += config::tile_depth) {
        if (k > 0) barrier();
        copy_queries(k);
        copy_tile<TileK, config::k_vector>(keys_of(work_).from(first_key, k), keys);
        await_all_copies();
        multiply_tiles(sums, keys);
      }
    } else {
      multiply_tiles(sums, keys);
    }
  }

 private:
  static constexpr int kSlices = config::tile_depth / Qk::kDepth;

  TT_DEVICE void copy_queries(int k) const {
    copy_tile<TileQ, config::q_vector>(QueryRows{work_, k, work_.rows, work_.params.dim_qk - k}, tile_);
  }

  TT_DEVICE void load_queries(Qk::Left (&queries)[kRowSteps], int slice) const {
    TT_UNROLL
    for (int i = 0; i < kRowSteps; ++i)
      queries[i] = Qk::load_left<TileQ>(tile_, wave_row(), i * Qk::kRows, slice * Qk::kDepth);
  }

  TT_DEVICE void multiply_slice(Sums& sums, const u8* tile, int slice) const {
    limit_read_ahead();
    Qk::Right keys[kKeySteps];
    TT_UNROLL
    for (int j = 0; j < kKeySteps; ++j)
      keys[j] = Qk::load_right<TileK>(tile, wave_key(), j * Qk::kColumns, slice * Qk::kDepth);
    if constexpr (kQueries == Queries::in_registers) {
      multiply_all<Qk>(sums, held_[slice], keys);
    } else {
      Qk::Left queries[kRowSteps];
      load_queries(queries, slice);
      multiply_all<Qk>(sums, queries, keys);
    }
  }

  TT_DEVICE void multiply_tiles(Sums& sums, const u8* keys) const {
    constexpr int kUnrolled = kIsFma ? 8 : kSlices;
    TT_NO_UNROLL
    for (int first = 0; first < kSlices; first += kUnrolled) {
      TT_UNROLL
      for (int slice = 0; slice < kUnrolled; ++slice)
        multiply_slice(sums, keys, (kIsFma ? first : 0) + slice);
    }
  }

  const Work& work_;
  u8* tile_;
  Qk::Left held_[kQueries == Queries::in_registers ? kSlices : 1][kRowSteps];
};

using Outputs = Pv::Sums[kRowSteps][kColumnSteps];

// The second product. The weights go straight from the first one's registers.
TT_DEVICE void add_values(Outputs& outputs, const Scores& weights, const u8* tile) {
  TT_UNROLL
  for (int k = 0; k < kWaveKeys; k += Pv::kDepth) {
    Pv::Left left[kRowSteps];
    TT_UNROLL
    for (int i = 0; i < kRowSteps; ++i) left[i] = Pv::left_from_sums(weights[i], k);
    TT_UNROLL
    for (int j = 0; j < kColumnSteps; ++j) {
      if (j % 4 == 0) limit_read_ahead();
      const Pv::Right values =
          Pv::load_right_for_sums<TileV>(tile, wave_column() + j * Pv::kColumns, wave_key() + k);
      TT_UNROLL
      for (int i = 0; i < kRowSteps; ++i) Pv::multiply(outputs[i][j], left[i], values);
    }
    keep_products_early<Pv>(outputs);
  }
}

// A wide load along the keys may bring values from past the last, and a weight of zero does not silence NaN.
TT_DEVICE void clear_values_past(int keys, u8* tile) {
  if (!WindowV::kAlongDepth || keys >= config::block_k || keys % config::v_vector == 0) return;
  const int strays = config::v_vector - keys % config::v_vector;
  const u32 zero = 0;
  for (int i = thread_index(); i < strays * config::block_dv; i += kThreads) {
    const int column = i / strays;
    const int key = keys + i % strays;
    TileV::store<1>(tile, TileV::kAlongDepth ? Place{column, key} : Place{key, column}, {0, 0}, &zero);
  }
  barrier();
}

}  // namespace tt
