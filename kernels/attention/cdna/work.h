#pragma once

#include "kernels/attention/cdna/streams.h"
#include "kernels/attention/portable/packed_share.h"

namespace tt {

// A block's share of the problem, and where it is in memory. The loops know neither. Rows count from the
// block's first.
class Work {
 public:
  const Params& params;
  u32 tile;  // Among those of all units.
  u32 part;
  u32 parts;          // 0 if the block has nothing to do.
  u64 first_partial;  // Among the unfinished rows of all blocks, those of the tile's first part.
  int rows;
  KeyRange keys;

  TT_DEVICE explicit Work(const Params& all) : params(all) {
    if constexpr (kIsPacked) {
      take_packed_share();
    } else {
      take_dense_share();
    }
  }

  TT_DEVICE KeyRange seen_by(int row) const {
    const int position = static_cast<int>(query_of(row)) + (params.align_bottom ? length_ - queries_ : 0);
    const int end = params.causal ? smaller(larger(position + 1, 0), length_) : length_;
    const bool slides = params.window > 0 && position >= params.window;
    return {slides ? smaller(position - params.window + 1, end) : 0, end};
  }

  TT_DEVICE u32 head_of(int row) const { return first_head_ + unit_row(row) % params.packed; }

  TT_DEVICE const u8* row_in(const HeadsTensor& tensor, int row) const {
    return head_in(tensor, head_of(row)) + token_of(row) * tensor.row_bytes;
  }
  TT_DEVICE float* lse_of(int row) const {
    const i64 heads = i64{batch_} * params.batch_units.value * params.packed.value + head_of(row);
    return params.lse + heads * (kIsPacked ? params.grid.sequences.query_tokens : params.seq_q) +
           token_of(row);
  }

  template <class Stream = StepStream>
  TT_DEVICE Stream stream_of(const HeadsTensor& tensor, KeyRange range) const {
    const u8* head = head_in(tensor, first_head_ / params.group);
    if constexpr (kIsPaged) {
      const PackedSequences& sequences = params.grid.sequences;
      return {head, tensor, sequences.block_table + sequence_ * sequences.table_stride, sequences.key_tokens,
              range};
    } else {
      return {head + first_key_ * tensor.row_bytes, static_cast<u32>(tensor.row_bytes), range};
    }
  }

 private:
  TT_DEVICE void take_dense_share() {
    // Blocks go to the chiplets in turn, so each unit of a band keeps its keys in one L2.
    const u32 band = block_x() / params.band_blocks;
    const u32 in_band = block_x() % params.band_blocks;
    const Divisor width = band < params.whole_bands ? params.band_units : params.last_band_units;
    const u32 unit = band * params.band_units.value + in_band % width;
    // The last rows of a causal problem take longest, so they start first.
    const u32 own_tile = params.tiles - 1 - in_band / width / params.parts;
    tile = unit * params.tiles + own_tile;
    part = in_band / width % params.parts;
    parts = params.parts.value;
    first_partial = u64{tile} * parts;
    batch_ = unit / params.batch_units;
    first_head_ = unit % params.batch_units * params.packed.value;
    take_rows(own_tile, params.seq_q);
    length_ = params.seq_k;
    if (params.key_lengths != nullptr)
      length_ = smaller(larger<int>(__builtin_amdgcn_readfirstlane(params.key_lengths[batch_]), 0), length_);
    keys = keys_seen().share(part, params.parts);
  }

  // Consecutive blocks take the units of one share.
  TT_DEVICE void take_packed_share() {
    constexpr int kBlockStep = config::block_k * (kDecodes ? config::waves : 1);
    const u32 index = block_x() / params.batch_units;
    const u32 unit = block_x() % params.batch_units;
    const PackedShare share =
        ShareFinder<config::block_q, kBlockStep>(params.grid, params.packed.value, params.window).find(index);
    parts = share.parts;
    if (parts == 0) return;
    tile = share.tile * params.batch_units.value + unit;
    part = share.part;
    first_partial = (index - part) * params.batch_units.value + unit * parts;
    first_head_ = unit * params.packed.value;
    take_rows(share.row_tile, share.sequence.queries);
    sequence_ = share.index;
    first_query_ = share.sequence.first_query;
    first_key_ = share.sequence.first_key;
    length_ = share.sequence.keys;
    keys = keys_seen().share(part, parts);
  }

  TT_DEVICE void take_rows(u32 row_tile, int queries) {
    queries_ = queries;
    first_row_ = row_tile * config::block_q;
    rows = smaller<int>(config::block_q, queries * params.packed.value - first_row_);
  }

  TT_DEVICE KeyRange keys_seen() const {
    const int first = seen_by(0).first;
    return {kIsPaged ? first & -config::block_k : first, seen_by(rows - 1).end};
  }

  // A row past the last stands for the last, so that it reads nothing out of bounds.
  TT_DEVICE u32 unit_row(int row) const { return first_row_ + smaller(row, rows - 1); }
  TT_DEVICE u32 query_of(int row) const { return unit_row(row) / params.packed; }
  TT_DEVICE u32 token_of(int row) const { return first_query_ + query_of(row); }
  TT_DEVICE const u8* head_in(const HeadsTensor& tensor, u32 head) const {
    return tensor.data + batch_ * tensor.batch_bytes + head * tensor.head_bytes;
  }

  u32 batch_ = 0;
  u32 sequence_ = 0;
  u32 first_query_ = 0;
  u32 first_key_ = 0;
  u32 first_head_;
  u32 first_row_;
  int queries_;
  int length_;
};

}  // namespace tt
