#pragma once

#include "kernels/attention/hopper/loads.cuh"

// The warp that loads the queries, keys, values and bias of the scheduler's items.
namespace tt::hopper {

// Small pages take more loads than one warp can issue in time. The producer's warpgroup has warps to spare
// wherever it gives up registers.
constexpr bool kValuesHaveOwnWarp = kIsPaged && kConsumerRegisters > 0;

class ScheduledProducer {
 public:
  TT_DEVICE explicit ScheduledProducer(const ScheduledParams& params) : params_(params) {}

  TT_DEVICE void run() {
    wait_for_previous_kernel();
    for (u32 index = 0;; ++index) {
      const Item& item = wait_for_item(index);
      const int tiles = from_queue(item.tiles);
      if (tiles == 0) break;
      load_queries<kQkPanels>(params_, item, query_tile(queries_.slot),
                              claim_as_warp(kQueries, queries_, kQkPanels * query_panel_bytes(params_)));
      queries_.advance(kQueryStages);
      // Consumers want each tile of keys together with the values of the tile before it.
      TT_NO_UNROLL
      for (int tile = 0, key = from_queue(item.first_key); tile <= tiles; ++tile, key -= kTileKeys) {
        ask_for_item_near_end(tile, tiles);
        if (tile < tiles) load_keys(item, key);
        if (!kValuesHaveOwnWarp && tile > 0) load_values(item, key + kTileKeys);
      }
    }
    // Empty slots wake the consumers and the wideners, who then find the end of the queue.
    claim_as_warp(kQueries, queries_, 0);
    if constexpr (kWidens) claim_as_warp(kNarrowKeys, keys_, 0);
    let_next_kernel_start();
  }

  // For the values' own warp. The scheduler waits for it too, so it misses no item.
  TT_DEVICE void run_values() {
    wait_for_previous_kernel();
    for (u32 index = 0;; ++index) {
      const Item& item = wait_for_item(index);
      const int tiles = from_queue(item.tiles);
      if (tiles == 0) break;
      if (elect_one_lane()) barrier_arrive(item_wanted_barrier());
      TT_NO_UNROLL
      for (int tile = 0, key = from_queue(item.first_key); tile < tiles; ++tile, key -= kTileKeys)
        load_values(item, key);
    }
  }

 private:
  // Returns the barrier on which the tile arrives, with `more_bytes` that the caller loads.
  template <Ring kRing, int kColumns>
  TT_DEVICE u32 load_tile(const KeyTile& tile, const RingCursor& cursor, u32 more_bytes) const {
    constexpr Ring kLoaded = loaded_ring(kRing);
    constexpr int kPanels = panels_of(kColumns * size_of(kKeyType));
    const u32 barrier = claim_as_warp(kLoaded, cursor, kPanels * kKeyPanelBytes + more_bytes);
    tile.load<kPanels>(tile_of(kLoaded, cursor.slot), barrier);
    return barrier;
  }

  TT_DEVICE void load_keys(const Item& item, int key) {
    const KeyTile tile(params_, params_.k_map, params_.k_axes, item, key);
    const u32 barrier = load_tile<kKeys, kDimQk>(tile, keys_, kScorePanels > 0 ? params_.score_bytes : 0);
    if (kScorePanels > 0 && elect_one_lane()) {
      const int query = (params_.score_axes & 4) != 0 ? item.query : 0;
      TT_UNROLL
      for (int panel = 0; panel < kScorePanels; ++panel) {
        const int column = key + panel * kRowBytes / larger(kScoreInputBytes, 1);
        load_box(score_tile(keys_.slot) + panel * kQueryPanelBytes, params_.score_map,
                 box_on_axes(column, query, item.head, item.batch, params_.score_axes), barrier);
      }
    }
    keys_.advance(params_.loaded_stages);
  }

  TT_DEVICE void load_values(const Item& item, int key) {
    const KeyTile tile(params_, params_.v_map, params_.v_axes, item, key);
    load_tile<kValues, kDimV>(tile, values_, 0);
    values_.advance(params_.loaded_stages);
  }

  const ScheduledParams& params_;
  RingCursor queries_;
  RingCursor keys_;
  RingCursor values_;
};

}  // namespace tt::hopper
