#pragma once

#include "kernels/attention/portable/packed_share.h"
#include "kernels/attention/portable/shape.h"

namespace tt {

struct KeyRange {
  int first;
  int end;
};

// A block's share of the problem. Rows count from the block's first.
struct Work {
  const Params& params;
  u32 tile;  // Among those of all units, for the counters of a split.
  int batch;
  int first_head;
  int first_row;
  int rows;
  int first_column;
  int length;       // The batch entry's keys.
  KeyRange keys;    // This part's. They start at a multiple of block_k.
  KeyRange common;  // Seen by all rows, so steps within them need no mask.
  PackedShare share;

  TT_DEVICE explicit Work(const Params& all) : params(all) {
    if constexpr (kIsPacked) return;
    const u32 unit = params.first_z + block_z();
    const u32 own_tile = params.first_x + block_x();
    const u32 units_of_batch = params.heads_q / packed();
    tile = unit * params.row_tiles * params.column_tiles + own_tile;
    batch = unit / units_of_batch;
    first_head = unit % units_of_batch * packed();
    // The last rows of a causal problem take longest, so they start first.
    first_row = (params.row_tiles - 1 - own_tile / params.column_tiles) * config::block_q;
    rows = smaller(config::block_q, params.seq_q * packed() - first_row);
    first_column = own_tile % params.column_tiles * config::block_dv;
  }

  // These two are apart from the constructor, as they read what the previous kernel may have written. This
  // one is false if the block has nothing to do.
  TT_DEVICE bool find_sequence() {
    if constexpr (kIsPacked) {
      const ShareFinder<config::block_q, config::block_k> finder(params.grid, packed(), params.window);
      share = finder.find(params.first_z + block_z());
      const u32 x = params.first_x + block_x();
      tile = share.tile * share_blocks() + x;
      batch = 0;
      first_head = x / params.column_tiles * packed();
      first_row = share.row_tile * config::block_q;
      rows = smaller<u32>(config::block_q, queries() * packed() - static_cast<u32>(first_row));
      first_column = x % params.column_tiles * config::block_dv;
      length = share.sequence.keys;
      return share.parts > 0;
    }
    length = params.key_lengths == nullptr ? params.seq_k
                                           : smaller(larger(params.key_lengths[batch], 0), params.seq_k);
    return true;
  }

  TT_DEVICE void find_keys() {
    const KeyRange earliest = seen_by(0);
    const KeyRange latest = seen_by(rows - 1);
    common = {latest.first, earliest.end};
    const int first_step = earliest.first / config::block_k;
    const int steps = larger((latest.end + config::block_k - 1) / config::block_k - first_step, 0);
    const int own = part();
    const int own_first = first_step + own * (steps / parts()) + smaller(own, steps % parts());
    const int own_steps = steps / parts() + (own < steps % parts() ? 1 : 0);
    keys = {own_first * config::block_k, smaller((own_first + own_steps) * config::block_k, length)};
  }

  TT_DEVICE int packed() const { return config::pack_heads ? params.packed : 1; }
  TT_DEVICE int queries() const { return kIsPacked ? share.sequence.queries : params.seq_q; }
  TT_DEVICE u32 part() const { return kIsPacked ? share.part : block_y(); }
  TT_DEVICE int parts() const { return kIsPacked ? share.parts : params.parts; }

  // Among the unfinished rows of all blocks, those of the tile's first part. Its other parts follow.
  TT_DEVICE i64 first_partial() const {
    if constexpr (!kIsPacked) return i64{tile} * params.parts;
    return i64{params.first_z + block_z() - share.part} * share_blocks() +
           i64{params.first_x + block_x()} * share.parts;
  }

  // A row past the last stands for the last, so that it reads nothing out of bounds.
  TT_DEVICE int query_of(int row) const {
    return static_cast<u32>(first_row + smaller(row, rows - 1)) / packed();
  }
  TT_DEVICE int head_of(int row) const {
    return first_head + static_cast<u32>(first_row + smaller(row, rows - 1)) % packed();
  }

  TT_DEVICE const u8* row_in(const HeadsTensor& tensor, int row) const {
    return tensor.data + batch * tensor.batch_bytes + head_of(row) * tensor.head_bytes +
           token_of(row) * tensor.row_bytes;
  }
  TT_DEVICE float* lse_of(int row) const {
    const int tokens = kIsPacked ? params.grid.sequences.query_tokens : params.seq_q;
    return params.lse + ((i64{batch} * params.heads_q + head_of(row)) * tokens + token_of(row));
  }
  // With pages, this is in page 0.
  TT_DEVICE const u8* key_head_in(const HeadsTensor& tensor) const {
    const i64 start = kIsPacked ? share.sequence.first_key * tensor.row_bytes : batch * tensor.batch_bytes;
    return tensor.data + start + first_head / params.group * tensor.head_bytes;
  }

  TT_DEVICE KeyRange seen_by(int row) const {
    const int position = query_of(row) + (params.align_bottom ? length - queries() : 0);
    const int first = params.window > 0 && position >= params.window ? position - params.window + 1 : 0;
    return {smaller(first, length), params.causal ? smaller(larger(position + 1, 0), length) : length};
  }

 private:
  TT_DEVICE int token_of(int row) const {
    return query_of(row) + (kIsPacked ? share.sequence.first_query : 0);
  }
  TT_DEVICE u32 share_blocks() const { return params.heads_q / packed() * params.column_tiles; }
};

// A source for TileCopy. Packed heads leave no one stride between rows.
struct QueryRows {
  static constexpr Type kType = Type(config::q_type);
  static constexpr bool kAlongDepth = true;

  const Work& work;
  int first_k;
  int rows;
  int depth;

  TT_DEVICE const u8* at(Place) const { return nullptr; }
  TT_DEVICE const u8* after(const u8*, Place lane, Place step) const {
    return work.row_in(work.params.q, lane.line + step.line) +
           (first_k + lane.element + step.element) * work.params.q.column_bytes;
  }
};

}  // namespace tt
