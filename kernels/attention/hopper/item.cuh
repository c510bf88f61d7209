#pragma once

#include "kernels/arch/hopper.cuh"
#include "kernels/attention/hopper/params.h"

// A block's shared memory, and the items that it computes. kernels/attention/hopper/sources.cpp writes the
// constants.
namespace tt::hopper {

constexpr int kInBytes = size_of(kInType);
constexpr bool kFp8 = kInBytes == 1;
constexpr int kConsumerWarps = 4 * kConsumers;

// A tile is panels of 128 bytes side by side. fp8 values arrive transposed, with the keys along a row.
constexpr int kQkPanels = (kDimQk * kInBytes + kRowBytes - 1) / kRowBytes;
constexpr int kValuePanels = ((kFp8 ? kTileKeys : kDimV) * kInBytes + kRowBytes - 1) / kRowBytes;
constexpr int kValueRows = kFp8 ? kDimV : kTileKeys;
constexpr int kQueryPanelBytes = 64 * kConsumers * kRowBytes;
constexpr int kKeyPanelBytes = kTileKeys * kRowBytes;
// Rows of ones below the values make the second product sum each row's weights as well.
constexpr int kOnes = kSumsByProduct ? kRowsOfOnes : 0;
constexpr int kValuePanelBytes = (kValueRows + kOnes) * kRowBytes;
constexpr int kKeyBytes = kQkPanels * kKeyPanelBytes;
constexpr int kValueBytes = kValuePanels * kValuePanelBytes;

enum Ring { kQueries, kKeys, kValues };

TT_DEVICE u32 full_barrier(Ring ring, u32 slot) {
  return shared_base() + 16 * (ring * kMostKeyStages + slot);
}
TT_DEVICE u32 empty_barrier(Ring ring, u32 slot) { return full_barrier(ring, slot) + 8; }
TT_DEVICE u32 query_tile(u32 slot) {
  return shared_base() + kAttentionBarrierBytes + slot * kQkPanels * kQueryPanelBytes;
}
TT_DEVICE u32 key_tile(u32 slot) { return query_tile(kQueryStages) + slot * (kKeyBytes + kValueBytes); }
TT_DEVICE u32 value_tile(u32 slot) { return key_tile(slot) + kKeyBytes; }

struct KeyRange {
  int begin;
  int end;
};

// Tiles of keys are counted back from the last key that any query sees. So none reads past a batch entry's
// length, where there may be NaN, and the diagonal crosses as few as it can. TMA fills keys below 0 with
// zeros.
struct Item {
  int batch;
  int head;
  int query;
  int split_tile;  // Its place among the tiles whose keys are split, or -1.
  int part;
  int length;     // Of the batch entry's keys.
  int first_key;  // Of the first tile. Each later one starts kTileKeys lower.
  int tiles;      // At least 1, though all of it may be masked.
  KeyRange seen_by_all;
};

TT_DEVICE KeyRange keys_seen(const AttentionParams& params, int length, int query) {
  const int position = params.bottom_aligned ? query + (length - params.output.queries) : query;
  return {params.window > 0 && position >= params.window ? position - params.window + 1 : 0,
          params.causal ? smaller(length, position + 1) : length};
}

// Items come longest first, and are dealt out in alternating directions to even out the blocks' loads.
TT_DEVICE u32 item_index(const AttentionParams& params, u32 round) {
  const u32 shift = params.tiling.cluster - 1;
  const u32 clusters = grid_x() >> shift;
  const u32 cluster = block_x() >> shift;
  return round * clusters + (round % 2 == 0 ? cluster : clusters - 1 - cluster);
}

TT_DEVICE Item item_at(const AttentionParams& params, u32 index) {
  const AttentionTiling& tiling = params.tiling;
  const bool is_split = kSplitsKeys && index >= tiling.whole_units;
  const u32 split_unit = (index - tiling.whole_units) / tiling.parts;
  const auto [batch, head, first_query] =
      tiling.corner_of(is_split ? tiling.whole_units + split_unit : index);
  const int unit_queries = tiling.tile_queries.value * tiling.cluster;
  Item item;
  item.batch = batch;
  item.head = head;
  item.query = first_query + cluster_rank() * tiling.tile_queries.value;
  item.split_tile = is_split ? static_cast<int>(split_unit * tiling.cluster + cluster_rank()) : -1;
  item.part = is_split ? (index - tiling.whole_units) % tiling.parts : 0;
  item.length = params.keys;
  if (params.key_lengths != nullptr) {
    // A prefetch reads this before the previous kernel has ended, so no read may be served from L1.
    const volatile int* lengths = params.key_lengths;
    item.length = smaller(larger(int{lengths[item.batch]}, 0), params.keys);
  }

  const KeyRange first = keys_seen(params, item.length, first_query);
  const KeyRange last =
      keys_seen(params, item.length, smaller(first_query + unit_queries, params.output.queries) - 1);
  item.seen_by_all = {last.begin, first.end};
  const int end = kFp8 ? (last.end + kKeyGroup - 1) & -kKeyGroup : last.end;
  const u32 tiles =
      last.end > first.begin ? static_cast<u32>(end - first.begin + kTileKeys - 1) / kTileKeys : 0;
  const u32 share = is_split ? tiles / tiling.parts : tiles;
  const u32 longer_parts = is_split ? tiles % tiling.parts : 0;
  const u32 skipped = item.part * share + smaller<u32>(item.part, longer_parts);
  item.tiles = share + (item.part < longer_parts ? 1 : 0);
  item.first_key = item.tiles > 0 ? end - static_cast<int>(skipped + 1) * kTileKeys : -kTileKeys;
  item.tiles = larger(item.tiles, 1);
  return item;
}

}  // namespace tt::hopper
