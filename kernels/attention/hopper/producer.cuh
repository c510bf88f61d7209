#pragma once

#include "kernels/attention/hopper/item.cuh"

// The one thread that loads queries, keys and values.
namespace tt::hopper {

// The whole block calls this once. No load overwrites them.
TT_DEVICE void write_ones(u32 stages) {
  constexpr u32 kFourOnes = 0x38383838;
  constexpr u32 kWords = kRowsOfOnes * kRowBytes / 4;
  for (u32 word = thread_index(); word < stages * kValuePanels * kWords; word += kThreads) {
    const u32 panel = word / kWords;
    shared_at<u32>(value_tile(panel / kValuePanels) + panel % kValuePanels * kValuePanelBytes +
                   kValueRows * kRowBytes + word % kWords * 4) = kFourOnes;
  }
  fence_for_async();
}

class Producer {
 public:
  TT_DEVICE explicit Producer(const DenseParams& params) : params_(params) {}

  TT_DEVICE void run() {
    if (!kFp8 && params_.prefetched_tiles > 0) prefetch(item_at(params_, item_index(params_, 0)));
    wait_for_previous_kernel();
    for (u32 round = 0; item_index(params_, round) < params_.items; ++round) {
      const Item item = item_at(params_, item_index(params_, round));
      const int key_head = item.head / params_.heads_per_key_head;
      load_queries(item);
      // Consumers want each tile of keys together with the values of the tile before it.
      load_keys(item.first_key, key_head, item.batch);
      TT_NO_UNROLL
      for (int tile = 0, key = item.first_key; tile < item.tiles; ++tile, key -= kTileKeys) {
        if (tile + 1 < item.tiles) load_keys(key - kTileKeys, key_head, item.batch);
        load_values(key, key_head, item.batch);
      }
    }
    let_next_kernel_start();
    // A block may not exit while the other can still arrive on its barriers. Values are released last.
    if (params_.tiling.cluster > 1) {
      for (u32 i = 0; i < params_.stages; ++i, values_.advance(params_.stages)) {
        barrier_wait(empty_barrier(kValues, values_.slot), values_.parity ^ 1);
      }
    }
  }

 private:
  TT_DEVICE static u32 claim(Ring ring, const RingCursor& cursor, u32 bytes) {
    barrier_wait(empty_barrier(ring, cursor.slot), cursor.parity ^ 1);
    barrier_expect(full_barrier(ring, cursor.slot), bytes);
    return full_barrier(ring, cursor.slot);
  }

  // Memory idles between two kernels. L2 is coherent, so it may be filled while the previous one still
  // writes.
  TT_DEVICE void prefetch(const Item& item) const {
    const int head = item.head / params_.heads_per_key_head;
    TT_NO_UNROLL
    for (int tile = 0; tile < smaller(item.tiles, params_.prefetched_tiles); ++tile) {
      const int key = item.first_key - tile * kTileKeys + cluster_rank() * (kTileKeys / 2);
      TT_UNROLL
      for (int x = 0; x < kDimQk; x += kRowBytes / kInBytes)
        prefetch_box(params_.k_map, box_on_axes(x, key, head, item.batch, params_.k_axes));
      TT_UNROLL
      for (int x = 0; x < kDimV; x += kRowBytes / kInBytes)
        prefetch_box(params_.v_map, box_on_axes(x, key, head, item.batch, params_.v_axes));
    }
  }

  // In a cluster each block loads half of the rows, for both.
  template <int kPanels, int kRows, int kPanelBytes>
  TT_DEVICE void load_shared(u32 to, const TensorMap& map, Box at, u32 barrier) const {
    const int first_row = cluster_rank() * (kRows / 2);
    TT_UNROLL
    for (int panel = 0; panel < kPanels; ++panel) {
      const u32 address = to + panel * kPanelBytes + first_row * kRowBytes;
      const Box slice{at.x + panel * kRowBytes / kInBytes, at.y + first_row, at.z, at.w};
      if (params_.tiling.cluster > 1) {
        multicast_box(address, map, slice, barrier, 0b11);
      } else {
        load_box(address, map, slice, barrier);
      }
    }
  }

  TT_DEVICE void load_queries(const Item& item) {
    const u32 barrier =
        claim(kQueries, queries_,
              kQkPanels * params_.tiling.tile_heads * params_.tiling.tile_queries.value * kRowBytes);
    TT_UNROLL
    for (int panel = 0; panel < kQkPanels; ++panel) {
      load_box(query_tile(queries_.slot) + panel * kQueryPanelBytes, params_.q_map,
               box_on_axes(panel * kRowBytes / kInBytes, item.query, item.head, item.batch, params_.q_axes),
               barrier);
    }
    queries_.advance(kQueryStages);
  }

  TT_DEVICE void load_keys(int key, int head, int batch) {
    load_shared<kQkPanels, kTileKeys, kKeyPanelBytes>(key_tile(keys_.slot), params_.k_map,
                                                      box_on_axes(0, key, head, batch, params_.k_axes),
                                                      claim(kKeys, keys_, kKeyBytes));
    keys_.advance(params_.stages);
  }

  TT_DEVICE void load_values(int key, int head, int batch) {
    load_shared<kValuePanels, kValueRows, kValuePanelBytes>(
        value_tile(values_.slot), params_.v_map,
        box_on_axes(kFp8 ? key : 0, kFp8 ? 0 : key, head, batch, params_.v_axes),
        claim(kValues, values_, kValuePanels * kValueRows * kRowBytes));
    values_.advance(params_.stages);
  }

  const DenseParams& params_;
  RingCursor queries_;
  RingCursor keys_;
  RingCursor values_;
};

}  // namespace tt::hopper
