#pragma once

#include "kernels/attention/hopper/shape.cuh"

// The items that a block computes: a tile of queries, and all or part of the keys that it sees.
namespace tt::hopper {

struct KeyRange {
  int begin;
  int end;
};

struct Item {
  int batch;  // Or sequence.
  int head;
  int query;
  int partial_tile;  // Which tile of partial outputs it writes, or -1 if its keys are not split.
  int part;          // 0 if it has the first of the split keys.
  int length;        // Of the batch entry's keys.
  int first_key;     // Of the first tile. Each later one starts kTileKeys lower.
  int tiles;         // At least 1, though all of it may be masked.
  KeyRange seen_by_all;
  int queries;  // Of the batch entry.
  // The tokens at which a packed sequence starts.
  int query_origin = 0;
  int key_origin = 0;

  TT_DEVICE int output_batch() const { return kIsPacked ? 0 : batch; }
};

TT_DEVICE KeyRange keys_seen(const AttentionParams& params, int queries, int length, int query) {
  const int position = params.bottom_aligned ? query + (length - queries) : query;
  return {params.window > 0 && position >= params.window ? position - params.window + 1 : 0,
          params.causal ? smaller(length, position + 1) : length};
}

// Where the device schedules the work, a block's items pass through a queue, which one without tiles ends.
// The scheduler is at most five items ahead of the oldest that is in use.
constexpr int kQueuedItems = 8;
static_assert(kQueuedItems * sizeof(Item) <= kItemQueueBytes);

TT_DEVICE Item& queued_item(u32 index) {
  return shared_at<Item>(shared_base() + kAttentionBarrierBytes + index % kQueuedItems * sizeof(Item));
}

// The shuffle tells the compiler that a number from the queue is the same in all lanes.
TT_DEVICE int from_queue(int value) { return kIsScheduled ? shuffle(value, 0) : value; }

// The rest is for work that the host has scheduled.

// Items come longest first, and are dealt out in alternating directions to even out the blocks' loads.
TT_DEVICE u32 item_index(const AttentionParams& params, u32 round) {
  const u32 shift = params.tiling.cluster - 1;
  const u32 clusters = grid_x() >> shift;
  const u32 cluster = block_x() >> shift;
  return round * clusters + (round % 2 == 0 ? cluster : clusters - 1 - cluster);
}

// Tiles of keys are counted back from the last key that any query sees. So none reads past a batch entry's
// length, where there may be NaN, and the diagonal crosses as few as it can. TMA fills keys below 0 with
// zeros.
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
  item.partial_tile = is_split ? static_cast<int>(split_unit * tiling.cluster + cluster_rank()) : -1;
  item.part = is_split ? (index - tiling.whole_units) % tiling.parts : 0;
  item.queries = params.output.queries;
  item.length = params.keys;
  if (params.key_lengths != nullptr) {
    // A prefetch reads this before the previous kernel has ended, so no read may be served from L1.
    const volatile int* lengths = params.key_lengths;
    item.length = smaller(larger(int{lengths[item.batch]}, 0), params.keys);
  }

  const KeyRange first = keys_seen(params, item.queries, item.length, first_query);
  const KeyRange last =
      keys_seen(params, item.queries, item.length, smaller(first_query + unit_queries, item.queries) - 1);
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
