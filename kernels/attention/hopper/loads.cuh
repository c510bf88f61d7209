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
// is never read, and arrives as zeros.
class KeyTile {
 public:
  // Make it before waiting for a slot, which hides the reading of its pages' numbers.
  TT_DEVICE KeyTile(const ScheduledParams& params, const Item& item, int first_key)
      : first_row_(kIsPaged ? first_key : from_queue(item.key_origin) + first_key),
        row_mask_(kIsPaged ? (1 << params.page_shift) - 1 : -1),
        // An item that sees no key has a tile below 0.
        rows_(first_key < 0 ? 0 : from_queue(item.length) - first_key),
        head_(from_queue(item.head) / params.heads_per_key_head),
        own_page_(item.batch) {
    const int own_row = lane_index() * kBoxKeys;
    if constexpr (kIsPaged) {
      const bool has_keys = own_row < smaller(rows_, kTileTokens);
      own_page_ =
          has_keys ? params.packed.page_of(item.batch, (first_key + own_row) >> params.page_shift) : 0;
    }
  }

  template <int kPanels, int kFirstPanel = 0>
  TT_DEVICE void load(const BoundedMap& map, u32 axes, u32 to, u32 barrier) const {
    constexpr u16 kBlocks = kCluster > 1 ? 0b11 : 0;
    TT_UNROLL
    for (int box = 0; box < kTileTokens / kBoxKeys; ++box) {
      const int rows = smaller(larger(rows_ - box * kBoxKeys, 0), kBoxKeys);
      const int row = (first_row_ + box * kBoxKeys) & row_mask_;
      const int page = shuffle(own_page_, box);
      if (!elect_one_lane()) continue;
      TT_UNROLL
      for (int panel = 0; panel < kPanels; ++panel) {
        // In a cluster each block loads every other panel, for both.
        if (kCluster > 1 && panel % kCluster != cluster_rank()) continue;
        const int column = (kFirstPanel + panel) * kRowBytes / size_of(kKeyType);
        load_rows(to + panel * kKeyPanelBytes + box * kBoxKeys * kRowBytes, map,
                  {column, row, (axes & 1) != 0 ? head_ : 0, page}, rows, barrier, kBlocks);
      }
    }
  }

 private:
  int first_row_;
  int row_mask_;
  int rows_;
  int head_;
  int own_page_;  // Of the box with this lane's number. Without pages it is the batch entry.
};

}  // namespace tt::hopper
