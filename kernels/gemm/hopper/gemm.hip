#include "kernels/gemm/hopper/cluster_sum.cuh"
#include "kernels/gemm/hopper/mainloop.cuh"
#include "kernels/gemm/hopper/producer.cuh"
#include "kernels/gemm/hopper/store.cuh"

// The warp-specialized gemm: consumer warpgroups first, then the producer's warp, and then that of block
// scales.
namespace tt::hopper {

constexpr int kConsumerThreads = kConsumers * kWarpgroupThreads;
constexpr int kProducerWarp = 4 * kConsumers;

TT_DEVICE void consume(const GemmParams& params, const Schedule& schedule, int warp) {
  const int warpgroup = warp / 4;
  const int warpgroup_in_tile = kPingPong ? 0 : warpgroup;
  const int warpgroup_row = warpgroup_in_tile * kOutRowBlocks * 64;
  const int first_row = warpgroup_row + warp % 4 * 16;
  StageRing ring(params, schedule);
  Mainloop mainloop(params, ring, warpgroup_in_tile, first_row);
  StagedStore staged(params, ring, warp, first_row);

  u32 turn = 0;
  for (u32 item = schedule.first_item; item < schedule.items; item += schedule.item_stride, ++turn) {
    if (kPingPong && turn % 2 != warpgroup) {
      mainloop.skip(form::kGrouped ? params.k_steps : schedule.tile(item).steps);
      continue;
    }
    const Tile tile = schedule.tile(item);
    if (kMayIdle && tile.row + warpgroup_row >= tile.end_m) {
      mainloop.idle(tile.steps);
      continue;
    }
    const bool is_last = item + schedule.item_stride >= schedule.items;
    wait_for_previous_kernel();
    const Output output(params.output, tile.output_batch, tile.b_matrix, tile.end_m);
    TileValues values(params.output, output, tile, first_row);
    values.prefetch();
    if (kPingPong && turn > 0) named_sync(kFirstTurnBarrier + warpgroup, kConsumerThreads);
    Accumulators sums;
    mainloop.run(sums, tile.steps, [&] {
      if (kPingPong && !is_last) {
        // The other warpgroup would take a stage that is still being filled with C for one of its own.
        ring.wait_ahead(kResidualSteps);
        named_arrive(kFirstTurnBarrier + 1 - warpgroup, kConsumerThreads);
      }
      if constexpr (!kClusterSplit) values.load();
    });

    if constexpr (kClusterSplit) {
      named_sync(kStagesReadBarrier, kConsumerThreads);
      ClusterSum::deposit(sums, first_row);
      cluster_sync();
      ClusterSum::add_and_store(output, tile, schedule.rank, params.k_parts.value);
      cluster_meet();
      return;
    } else if constexpr (kStagedOutput) {
      staged.store(output, values, sums, tile);
    } else {
      store_directly(output, values, sums, tile.row + first_row, tile.column);
    }
  }
  if constexpr (kStagedOutput) staged.finish();
}

// A warp initializes one barrier at a time, however many of its lanes ask, so the consumers' warps share the
// work.
TT_DEVICE void init_barriers(const GemmParams& params, int warp) {
  if (!elect_one_lane()) return;
  TT_NO_UNROLL
  for (u32 stage = warp; stage < params.stages; stage += kProducerWarp) {
    barrier_init(full_barrier(stage), 1);
    barrier_init(empty_barrier(stage), 4 * kTileWarpgroups * Schedule::multicast_blocks_of(params));
  }
  if (const int buffer = kProducerWarp - 1 - warp; form::kBlockScales && buffer < kScaleBuffers) {
    barrier_init(scales_full_barrier(buffer), kWaveSize);
    barrier_init(scales_empty_barrier(buffer), 4 * kTileWarpgroups);
  }
  publish_barriers();
}

TT_DEVICE void produce(const GemmParams& params, const Schedule& schedule, int warp) {
  if constexpr (kConsumerRegisters > 0) shrink_registers<kProducerRegisters>();
  if (warp == kProducerWarp && elect_one_lane()) Producer(params, schedule).run();
  if (form::kBlockScales && warp == kProducerWarp + 1) load_scales(params, schedule);
  if constexpr (kClusterSplit) {
    __syncwarp();
    cluster_meet();
    cluster_meet();
  }
}

}  // namespace tt::hopper

TT_KERNEL_AT(kThreads, kBlocksPerSm) void hopper_gemm(const __grid_constant__ tt::hopper::GemmParams params) {
  using namespace tt::hopper;
  const int warp = uniform_warp_index();
  if (warp == kProducerWarp - 1 && elect_one_lane()) {
    prefetch_map(params.rows_map);
    prefetch_map(params.columns_map);
  }
  if (warp < kProducerWarp) init_barriers(params, warp);
  __syncwarp();
  if constexpr (form::kGrouped) {
    if (warp == 1) {
      tt::wait_for_previous_kernel();
      GroupTable(params).fill();
    }
  } else if (warp == kProducerWarp && elect_one_lane()) {
    // Nothing hides the wait for the first stage, so its fetch starts before the barriers are ready.
    Producer(params, Schedule(params)).prefetch();
  }
  tt::barrier();
  const Schedule schedule(params);
  if (schedule.multicast_blocks > 1) cluster_meet();
  if (warp >= kProducerWarp) return produce(params, schedule, warp);

  if (warp == 0 && elect_one_lane()) {
    if constexpr (kStagedOutput && kAlignedOutput) prefetch_map(params.output_map);
    if constexpr (kResidualSteps > 0) prefetch_map(params.c_map);
  }
  if constexpr (kConsumerRegisters > 0) grow_registers<kConsumerRegisters>();
  consume(params, schedule, warp);
}
