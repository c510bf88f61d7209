#include "kernels/attention/hopper/loads.cuh"
#include "kernels/attention/latent/adder.cuh"
#include "kernels/attention/latent/scorer.cuh"

namespace tt::latent {

// `load_early` and `load_late` take an address and a barrier.
template <class Early, class Late>
TT_DEVICE void fill_stage(RingCursor& cursor, u32 panel_bytes, const Early& load_early,
                          const Late& load_late) {
  load_early(early_part(cursor.slot), claim_as_warp(kKeys, cursor, kEarlyPanels * panel_bytes));
  const RingCursor own = cursor;
  cursor.advance(kStages);
  // The next stage's slot was last used two stages ago, and so was this late part.
  barrier_wait(late_free_barrier(cursor.slot), cursor.parity ^ 1);
  if (elect_one_lane()) barrier_expect(late_barrier(own.slot), kLatePanels * panel_bytes);
  load_late(late_part(own), late_barrier(own.slot));
}

TT_DEVICE void produce(const ScheduledParams& params) {
  RingCursor cursor;
  wait_for_previous_kernel();
  for (u32 index = 0;; ++index) {
    const Item& item = wait_for_item(index);
    const int tiles = from_queue(item.tiles);
    if (tiles == 0) break;
    fill_stage(
        cursor, query_panel_bytes(params),
        [&](u32 to, u32 barrier) { load_queries<kEarlyPanels, kLatePanels>(params, item, to, barrier); },
        [&](u32 to, u32 barrier) { load_queries<kLatePanels>(params, item, to, barrier); });
    TT_NO_UNROLL
    for (int tile = 0, key = from_queue(item.first_key); tile < tiles; ++tile, key -= kStepKeys) {
      ask_for_item_near_end(tile, tiles);
      const KeyTile keys(params, params.k_map, params.k_axes, item, key);
      fill_stage(
          cursor, kPanelBytes,
          [&](u32 to, u32 barrier) { keys.load<kEarlyPanels, kLatePanels>(to, barrier); },
          [&](u32 to, u32 barrier) { keys.load<kLatePanels>(to, barrier); });
    }
  }
  // An empty stage wakes the others, who then find the end of the queue.
  claim_as_warp(kKeys, cursor, 0);
  cursor.advance(kStages);
  let_next_kernel_start();
  // A block may not exit while the other can still arrive on its barriers.
  for (int i = 0; kCluster > 1 && i < kStages; ++i, cursor.advance(kStages))
    barrier_wait(early_free_barrier(cursor.slot), cursor.parity ^ 1);
}

}  // namespace tt::latent

// Attention whose values are the first columns of its keys, so that one load serves both products.
TT_KERNEL_AT(tt::latent::kBlockThreads, 1)
void hopper_latent_attention(const __grid_constant__ tt::hopper::ScheduledParams params) {
  using namespace tt::latent;
  constexpr int kProducerWarp = 12;
  const int warp = uniform_warp_index();
  if (warp == 0 && elect_one_lane()) {
    for (int slot = 0; slot < kStages; ++slot) {
      barrier_init(early_barrier(slot), 1);
      barrier_init(late_barrier(slot), 1);
      barrier_init(scored_barrier(slot, 0), 4);
      barrier_init(scored_barrier(slot, 1), 4);
      barrier_init(early_free_barrier(slot), 8 * kCluster);
      barrier_init(late_free_barrier(slot), 4 * kCluster);
    }
    barrier_init(item_ready_barrier(), 1);
    barrier_init(item_wanted_barrier(), 1);
    publish_barriers();
  }
  if (warp == kProducerWarp && elect_one_lane()) {
    prefetch_map(params.q_map);
    prefetch_map(params.k_map.map);
  }
  tt::barrier();
  if constexpr (kCluster > 1) cluster_meet();

  if (warp >= kProducerWarp) {
    shrink_registers<kLoaderRegisters>();
    if (warp == kProducerWarp) produce(params);
    if (warp == kProducerWarp + 1) Scheduler(params).run();
  } else if (warp >= 4) {
    grow_registers<kMultiplierRegisters>();
    tt::wait_for_previous_kernel();
    Adder(uniform_warp_index() / 4 - 1).run();
  } else {
    grow_registers<kMultiplierRegisters>();
    tt::wait_for_previous_kernel();
    Scorer(params).run();
  }
}
