#pragma once

#include "kernels/gemm/hopper/schedule.cuh"

namespace tt::hopper {

// A consumer warp's place in the ring of stages.
class StageRing {
 public:
  TT_DEVICE StageRing(const GemmParams& params, const Schedule& schedule)
      : stages_(params.stages),
        releases_(lane_index() < schedule.multicast_blocks),
        empty_barriers_(
            in_block(empty_barrier(0), releases_ && !kClusterSplit ? lane_index() : schedule.rank)) {}

  TT_DEVICE u32 stages() const { return stages_; }
  TT_DEVICE u32 slot() const { return cursor_.slot; }
  TT_DEVICE u32 address() const { return stage_address(cursor_.slot); }
  TT_DEVICE void wait() const { barrier_wait(full_barrier(cursor_.slot), cursor_.parity); }
  TT_DEVICE void advance() { cursor_.advance(stages_); }

  // Each warp tells every block that fills this stage.
  TT_DEVICE void release(u32 stage) const {
    if (releases_) barrier_arrive_mapped(empty_barriers_ + 8 * stage);
  }

  // Passes over the stages of another warpgroup's tile.
  TT_DEVICE void skip(u32 steps) { cursor_.skip(steps, stages_); }

  // Waits until the next stages are full, and stays where it is.
  TT_DEVICE void wait_ahead(int steps) const {
    StageRing ahead = *this;
    TT_UNROLL
    for (int step = 0; step < steps; ++step, ahead.advance()) ahead.wait();
  }

 private:
  RingCursor cursor_;
  u32 stages_;
  bool releases_;
  u32 empty_barriers_;  // Of the block that this lane tells.
};

}  // namespace tt::hopper
