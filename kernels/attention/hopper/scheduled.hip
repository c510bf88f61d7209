#include "kernels/attention/hopper/consumer.cuh"
#include "kernels/attention/hopper/scheduled_producer.cuh"
#include "kernels/attention/hopper/widener.cuh"

// Fused attention whose work is scheduled on the device: consumer warpgroups first, then any wideners, the
// producer's warp and the scheduler's.
TT_KERNEL_AT(kThreads, kBlocksPerSm)
void hopper_scheduled_attention(const __grid_constant__ tt::hopper::ScheduledParams params) {
  using namespace tt::hopper;
  constexpr int kWidenerWarps = kWidens ? 4 : 0;
  constexpr int kProducerWarp = kConsumerWarps + kWidenerWarps;
  const int warp = uniform_warp_index();
  if (warp <= (kWidens ? kNarrowValues : kValues) && elect_one_lane()) {
    const Ring ring = static_cast<Ring>(warp);
    const bool is_widened = kWidens && (ring == kKeys || ring == kValues);
    for (int slot = 0; slot < kMostKeyStages; ++slot) {
      const bool awaits_both = kValuesHaveOwnWarp && full_barrier(ring, slot) == item_wanted_barrier();
      barrier_init(full_barrier(ring, slot), is_widened ? kWidenerWarps : (awaits_both ? 2 : 1));
      barrier_init(empty_barrier(ring, slot), ring >= kNarrowKeys ? kWidenerWarps : kConsumerWarps);
    }
    publish_barriers();
  }
  if (warp == kProducerWarp && elect_one_lane()) {
    prefetch_map(params.q_map);
    prefetch_map(params.k_map.map);
    prefetch_map(params.v_map.map);
    if constexpr (kScorePanels > 0) prefetch_map(params.score_map);
  }
  tt::barrier();

  if (warp >= kConsumerWarps) {
    if constexpr (kConsumerRegisters > 0) shrink_registers<kProducerRegisters>();
    if (kWidens && warp < kProducerWarp) Widener(params).run();
    if (warp == kProducerWarp) ScheduledProducer(params).run();
    if (warp == kProducerWarp + 1) Scheduler(params).run();
    if (kValuesHaveOwnWarp && warp == kProducerWarp + 2) ScheduledProducer(params).run_values();
  } else {
    if constexpr (kConsumerRegisters > 0) grow_registers<kConsumerRegisters>();
    tt::wait_for_previous_kernel();
    Consumer(params, uniform_warp_index()).run();
  }
}
