#include "kernels/attention/hopper/consumer.cuh"
#include "kernels/attention/hopper/producer.cuh"

// Fused attention, warp-specialized and persistent: consumer warpgroups first, then the producer's warp.
TT_KERNEL_AT(kThreads, kBlocksPerSm)
void hopper_attention(const __grid_constant__ tt::hopper::DenseParams params) {
  using namespace tt::hopper;
  const int warp = uniform_warp_index();
  if (warp == 0 && tt::lane_index() < 3 * kMostKeyStages) {
    const Ring ring = static_cast<Ring>(tt::lane_index() / kMostKeyStages);
    const int slot = tt::lane_index() % kMostKeyStages;
    barrier_init(full_barrier(ring, slot), 1);
    barrier_init(empty_barrier(ring, slot), kConsumerWarps * (ring == kQueries ? 1 : params.tiling.cluster));
    publish_barriers();
  }
  if (warp == kConsumerWarps && elect_one_lane()) {
    prefetch_map(params.q_map);
    prefetch_map(params.k_map);
    prefetch_map(params.v_map);
  }
  if constexpr (kSumsByProduct) write_ones(params.stages);
  tt::barrier();
  if (params.tiling.cluster > 1) cluster_meet();

  if (warp >= kConsumerWarps) {
    if constexpr (kConsumerRegisters > 0) shrink_registers<kProducerRegisters>();
    if (warp == kConsumerWarps && elect_one_lane()) Producer(params).run();
  } else {
    if constexpr (kConsumerRegisters > 0) grow_registers<kConsumerRegisters>();
    tt::wait_for_previous_kernel();
    Consumer(params, uniform_warp_index()).run();
  }
}
