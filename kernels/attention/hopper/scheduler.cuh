#pragma once

#include "kernels/attention/hopper/item.cuh"

// The warp that chooses a block's items, from lengths that only the device knows. A worker is a block, or a
// cluster whose blocks take neighbouring heads. A unit is a worker's tile of queries with all of its keys.
//
// Sequences that decode, or whose units are longer than a worker's fair load, are shared: their units are
// laid end to end, and each worker takes an equal share, cut after any tile of keys. The other units stay
// whole. They are dealt to whichever worker is free, the long ones first, and in an order that keeps keys in
// L2.
namespace tt::hopper {

// These use barriers that the queries' ring has to spare.
static_assert(kQueryStages <= kMostKeyStages - 2);
TT_DEVICE u32 item_ready_barrier() { return full_barrier(kQueries, kMostKeyStages - 1); }
TT_DEVICE u32 item_wanted_barrier() { return full_barrier(kQueries, kMostKeyStages - 2); }

class Scheduler {
 public:
  TT_DEVICE explicit Scheduler(const ScheduledParams& params) : params_(params) {}

  TT_DEVICE void run() {
    if constexpr (kIsPacked) prefetch_lengths();
    wait_for_previous_kernel();
    fair_load_ = __fdividef(total_load(), static_cast<float>(workers()));
    u32 shared_tiles = 0;
    u32 dealt_units = 0;
    TT_NO_UNROLL
    for (int index = lane_index(); index < params_.sequences; index += kWaveSize) {
      const Load load = load_of(sequence_at(index));
      shared_tiles += size_in(Pass::shared, load);
      dealt_units += pass_of(load) == Pass::shared ? 0 : load.units;
    }
    shared_tiles = __reduce_add_sync(0xffffffffU, shared_tiles);
    dealt_units = __reduce_add_sync(0xffffffffU, dealt_units);
    if constexpr (kSplitsKeys) take_share(shared_tiles);
    take_dealt_units(dealt_units);
    if (lane_index() == 0) queued_item(published_).tiles = 0;
    publish();
  }

 private:
  // In tiles of keys: what starting and storing a unit costs, and the least that is worth a merge.
  static constexpr u32 kUnitCost = 1;
  static constexpr u32 kSmallestShare = 4;

  enum class Pass { shared, long_units, short_units };

  struct Load {
    u32 units;
    u32 longest;  // No unit has more tiles of keys.
    bool decodes;
  };

  // How far a pass has come: its next 32 sequences, and the sum of the sizes before them.
  struct Cursor {
    int first_sequence = 0;
    u32 position = 0;
  };

  struct Place {
    int sequence;  // -1 past the end of the pass.
    u32 offset;
  };

  TT_DEVICE static u32 workers() { return grid_x() / kCluster; }
  TT_DEVICE static u32 worker() { return block_x() / kCluster; }
  TT_DEVICE static u32 rank() { return block_x() % kCluster; }
  TT_DEVICE static u32 tiles_below(int key) { return (larger(key, 0) + (kTileKeys - 1U)) / kTileKeys; }

  // L2 is coherent, so it may be filled while the previous kernel still writes.
  TT_DEVICE void prefetch_lengths() const {
    const int index = smaller(32 * lane_index(), params_.sequences - 1);
    prefetch_line(params_.packed.query_starts + index);
    prefetch_line((kIsPaged ? params_.packed.key_lengths : params_.packed.key_starts) + index);
  }

  TT_DEVICE Sequence sequence_at(int index) const {
    if constexpr (kIsPacked) return params_.packed.at(index);
    const int* lengths = params_.key_lengths;
    return {0, params_.output.queries, 0,
            lengths != nullptr ? PackedSequences::clamp(lengths[index], params_.keys) : params_.keys};
  }

  TT_DEVICE u32 query_tiles(const Sequence& sequence) const {
    return (sequence.queries + params_.tiling.tile_queries.value - 1) / params_.tiling.tile_queries;
  }

  TT_DEVICE Load load_of(const Sequence& sequence) const {
    const u32 tiles = query_tiles(sequence);
    u32 longest = tiles_below(keys_seen(params_, sequence.queries, sequence.keys, sequence.queries - 1).end);
    if (params_.causal && params_.window > 0)
      longest = smaller(longest, tiles_below(params_.window + params_.tiling.tile_queries.value) + 1);
    return {tiles * params_.tiling.head_slots.value, larger(longest, 1U),
            (tiles == 1 || sequence.queries <= kLongestDecodeStep) && sequence.keys / 2 >= sequence.queries};
  }

  // Every block adds in the same order, and so gets the same sum.
  TT_DEVICE float total_load() const {
    float total = 0;
    TT_NO_UNROLL
    for (int index = lane_index(); index < params_.sequences; index += kWaveSize) {
      const Load load = load_of(sequence_at(index));
      total += static_cast<float>(load.units) * static_cast<float>(load.longest + kUnitCost);
    }
    TT_UNROLL
    for (int distance = 1; distance < kWaveSize; distance *= 2) total += shuffle_xor(total, distance);
    return total;
  }

  TT_DEVICE Pass pass_of(const Load& load) const {
    // More would overflow the positions of the shares, and has no need of them.
    constexpr float kMostSharedTiles = 1e9F;
    constexpr float kShortUnitsInALoad = 8;
    const auto longest = static_cast<float>(load.longest);
    if (kSplitsKeys && (load.decodes || longest > fair_load_) && fair_load_ * workers() < kMostSharedTiles)
      return Pass::shared;
    return longest * kShortUnitsInALoad > fair_load_ ? Pass::long_units : Pass::short_units;
  }

  // The shared pass counts tiles of keys, and the others count units.
  TT_DEVICE u32 size_in(Pass pass, const Load& load) const {
    if (pass_of(load) != pass) return 0;
    return load.units * (pass == Pass::shared ? load.longest + kUnitCost : 1);
  }

  // Positions must not go back.
  TT_DEVICE Place find(Pass pass, Cursor& cursor, u32 position) const {
    TT_NO_UNROLL
    for (; cursor.first_sequence < params_.sequences; cursor.first_sequence += kWaveSize) {
      const int index = cursor.first_sequence + lane_index();
      const u32 size = index < params_.sequences ? size_in(pass, load_of(sequence_at(index))) : 0;
      const u32 after = cursor.position + __reduce_add_sync(0xffffffffU, size);
      if (after <= position) {
        cursor.position = after;
        continue;
      }
      u32 end = size;
      TT_UNROLL
      for (int distance = 1; distance < kWaveSize; distance *= 2) {
        const u32 earlier = __shfl_up_sync(0xffffffffU, end, distance);
        if (lane_index() >= distance) end += earlier;
      }
      const u32 offset = position - cursor.position;
      const int lane = __ffs(static_cast<int>(__ballot_sync(0xffffffffU, end > offset))) - 1;
      return {cursor.first_sequence + lane, offset - shuffle(end - size, lane)};
    }
    return {-1, 0};
  }

  // Under a causal mask the last queries go first, for as many heads at a time as L2 holds the keys of.
  TT_DEVICE Item& write_unit(int index, const Sequence& sequence, u32 unit) const {
    const AttentionTiling& tiling = params_.tiling;
    const u32 slots = tiling.head_slots.value;
    const u32 tiles = query_tiles(sequence);
    const u32 together = larger(smaller(params_.keys_in_cache / larger(sequence.keys, 1), slots), 1U);
    const u32 first_slot = unit / (together * tiles) * together;
    const u32 in_group = unit - first_slot * tiles;
    const u32 group_slots = smaller(together, slots - first_slot);
    const int query = (tiles - 1 - in_group / group_slots) * tiling.tile_queries.value;
    const int last_query = smaller<int>(query + tiling.tile_queries.value, sequence.queries) - 1;

    const KeyRange first = keys_seen(params_, sequence.queries, sequence.keys, query);
    const KeyRange last = keys_seen(params_, sequence.queries, sequence.keys, last_query);
    const int end_tile = tiles_below(last.end);
    return queued_item(published_) = {
               .batch = index,
               .head = static_cast<int>(((first_slot + in_group % group_slots) * kCluster + rank()) *
                                        tiling.tile_heads),
               .query = query,
               .partial_tile = -1,
               .part = 0,
               .length = sequence.keys,
               .first_key = (end_tile - 1) * kTileKeys,
               .tiles = last.end > first.begin ? end_tile - first.begin / kTileKeys : 0,
               .seen_by_all = {last.begin, first.end},
               .queries = sequence.queries,
               .query_origin = sequence.first_query,
               .key_origin = sequence.first_key};
  }

  // The last workers take the first shares, as the first workers take the longest of the dealt units.
  TT_DEVICE static u32 share() { return workers() - 1 - unhoisted(worker()); }
  TT_DEVICE static int block_of_share() { return share() * kCluster + rank(); }

  TT_DEVICE void take_share(u32 shared_tiles) {
    const u32 size = larger((shared_tiles + workers() - 1) / workers(), kSmallestShare);
    const u32 end = smaller((share() + 1) * size, shared_tiles);
    if (lane_index() == 0) params_.split_tiles[block_of_share()].parts = 0;
    Cursor cursor;
    TT_NO_UNROLL
    for (u32 position = share() * size; position < end;) {
      const Place place = find(Pass::shared, cursor, position);
      if (place.sequence < 0) break;
      const Sequence sequence = sequence_at(place.sequence);
      const u32 span = load_of(sequence).longest + kUnitCost;
      const u32 first_tile = position - place.offset % span + kUnitCost;
      if (first_tile >= end) break;
      const int skipped = larger(position, first_tile) - first_tile;
      position = first_tile + span - kUnitCost;
      if (lane_index() == 0) {
        Item& item = write_unit(place.sequence, sequence, place.offset / span);
        item.first_key -= skipped * kTileKeys;
        item.tiles = smaller<int>(item.tiles, end - first_tile) - skipped;
        item.part = skipped > 0 ? 1 : 0;
        if (skipped > 0 || position > end) item.partial_tile = partial_tile(block_of_share(), skipped == 0);
        if (skipped == 0 && position > end)
          record_split(item, (position - 1) / unhoisted(size) - share() + 1);
      }
      publish_work();
    }
  }

  TT_DEVICE void record_split(const Item& item, int parts) const {
    params_.split_tiles[block_of_share()] = {parts, item.output_batch(), item.head,
                                             item.query_origin + item.query, item.queries - item.query};
  }

  // The blocks of a cluster could not agree on a drawn ticket, so they take turns instead.
  TT_DEVICE u32 next_ticket(u32 ticket, u32 units) const {
    if constexpr (kCluster > 1) return ticket + workers();
    wait_until_wanted();
    // Each unit leads to one draw, so the last draw wraps the counter to 0.
    if (lane_index() == 0) ticket = workers() + atomicInc(params_.tickets, units - 1);
    return shuffle(ticket, 0);
  }

  TT_DEVICE void take_dealt_units(u32 units) {
    Pass pass = Pass::long_units;
    Cursor cursor;
    TT_NO_UNROLL
    for (u32 ticket = worker(); ticket < units;) {
      const Place place = find(pass, cursor, ticket);
      if (place.sequence < 0 && pass == Pass::long_units) {
        pass = Pass::short_units;
        cursor.first_sequence = 0;
        continue;
      }
      if (place.sequence >= 0) {
        if (lane_index() == 0) write_unit(place.sequence, sequence_at(place.sequence), place.offset);
        publish_work();
      }
      ticket = next_ticket(ticket, units);
    }
  }

  TT_DEVICE void wait_until_wanted() const { barrier_wait(item_wanted_barrier(), (published_ - 1) & 1); }

  // An item that sees no key still has to write its zeros, so it gets one tile that is all masked.
  TT_DEVICE void publish_work() {
    Item& item = queued_item(published_);
    if (lane_index() == 0 && item.tiles <= 0) {
      item.first_key = -kTileKeys;
      item.tiles = 1;
    }
    publish();
  }

  TT_DEVICE void publish() {
    wait_until_wanted();
    __syncwarp();
    if (lane_index() == 0) barrier_arrive(item_ready_barrier());
    ++published_;
  }

  const ScheduledParams& params_;
  float fair_load_ = 0;
  u32 published_ = 0;
};

}  // namespace tt::hopper
