#pragma once

#include "kernels/attention/hopper/scheduler.cuh"

// The loads of a producer whose items come from the scheduler. A whole warp calls these.
namespace tt::hopper {

TT_DEVICE const Item& wait_for_item(u32 index) {
  barrier_wait(item_ready_barrier(), index & 1);
  return queued_item(index);
}

// Late enough that a free worker draws the next unit, and early enough to hide the scheduler's work.
TT_DEVICE void ask_for_item_near_end(int tile, int tiles) {
  if (tile == larger(tiles - 2, 0) && elect_one_lane()) barrier_arrive(item_wanted_barrier());
}

// Waits until a slot is free, and announces the bytes that will fill it.
TT_DEVICE u32 claim_as_warp(Ring ring, const RingCursor& cursor, u32 bytes) {
  barrier_wait(empty_barrier(ring, cursor.slot), cursor.parity ^ 1);
  if (elect_one_lane()) barrier_expect(full_barrier(ring, cursor.slot), bytes);
  return full_barrier(ring, cursor.slot);
}

TT_DEVICE u32 query_panel_bytes(const ScheduledParams& params) {
  return params.tiling.tile_heads * params.tiling.tile_queries.value * kRowBytes;
}

template <int kPanels, int kFirstPanel = 0>
TT_DEVICE void load_queries(const ScheduledParams& params, const Item& item, u32 to, u32 barrier) {
  if (!elect_one_lane()) return;
  TT_UNROLL
  for (int panel = 0; panel < kPanels; ++panel) {
    load_box(to + panel * kQueryPanelBytes, params.q_map,
             box_on_axes((kFirstPanel + panel) * kRowBytes / kInBytes, item.query_origin + item.query,
                         item.head, item.batch, params.q_axes),
             barrier);
  }
}

// One tile of an item's keys or values, in boxes that each lie within a page. What is past the sequence's end
// is never read, and arrives as zeros. Each lane works out one box, which leaves little to do between loads.
class KeyTile {
 public:
  // Make it before waiting for a slot, which hides the reading of its pages' numbers.
  TT_DEVICE KeyTile(const ScheduledParams& params, const BoundedMap& map, u32 axes, const Item& item,
                    int first_key)
      : map_(map),
        // An item that sees no key has a tile below 0.
        rows_(first_key < 0 ? 0 : from_queue(item.length) - first_key),
        head_((axes & 1) != 0 ? from_queue(item.head) / params.heads_per_key_head : 0) {
    const int key = first_key + lane_index() * kBoxKeys;
    const int rows = lane_index() < kBoxes ? rows_of(lane_index()) : 0;
    int outer = item.batch;
    if constexpr (kIsPaged)
      outer = rows > 0 ? params.packed.page_of(item.batch, key >> params.page_shift) : 0;
    const int row = kIsPaged ? key & ((1 << params.page_shift) - 1) : item.key_origin + key;
    const int own_end = rows > 0 ? position_of(map, row + rows, outer) : 0;
    TT_UNROLL
    for (int box = 0; box < kBoxes; ++box) ends_[box] = shuffle(own_end, box);
  }

  template <int kPanels, int kFirstPanel = 0>
  TT_DEVICE void load(u32 to, u32 barrier) const {
    constexpr u16 kBlocks = kCluster > 1 ? 0b11 : 0;
    if (!elect_one_lane()) return;
    TT_UNROLL
    for (int box = 0; box < kBoxes; ++box) {
      TT_UNROLL
      for (int panel = 0; panel < kPanels; ++panel) {
        // In a cluster each block loads every other panel, for both.
        if (kCluster > 1 && panel % kCluster != cluster_rank()) continue;
        const int column = (kFirstPanel + panel) * kRowBytes / size_of(kKeyType);
        load_rows(to + panel * kKeyPanelBytes + box * kBoxKeys * kRowBytes, map_,
                  {column, rows_of(box), head_, ends_[box]}, barrier, kBlocks);
      }
    }
  }

 private:
  static constexpr int kBoxes = kTileKeys / kBoxKeys;

  TT_DEVICE int rows_of(int box) const { return smaller(larger(rows_ - box * kBoxKeys, 0), kBoxKeys); }

  const BoundedMap& map_;
  int rows_;
  int head_;
  int ends_[kBoxes];
};

}  // namespace tt::hopper
