#pragma once

#include "kernels/gemm/hopper/block_scales.cuh"
#include "kernels/gemm/hopper/ring.cuh"

// A consumer warpgroup's products. The prelude defines `multiply`, a wgmma of kInstructionColumns.
namespace tt::hopper {

// An SM stores only about 32 bytes in a cycle, which takes as long as two steps of K. So the second warpgroup
// lets the first run ahead through a tile's last steps, and then each stores while the other multiplies.
class Stagger {
 public:
  // The first warpgroup must be able to finish while the second still holds a stage. And it must not get a
  // whole tile ahead, as it could in tiles of fewer steps than stages.
  TT_DEVICE Stagger(u32 stages, u32 steps, int warpgroup) {
    const int lead = smaller(3, static_cast<int>(stages) - 2 - kResidualSteps);
    if (!kApplies || lead < 2 || steps < stages) return;
    leads_ = warpgroup == 0;
    if (!leads_) yielding_step_ = steps - lead;
  }

  TT_DEVICE void before_step(u32 step) const {
    if (kApplies && step == yielding_step_) named_sync(kStaggerBarrier, 2 * kWarpgroupThreads);
  }
  TT_DEVICE void after_last_step() const {
    if (kApplies && leads_) named_arrive(kStaggerBarrier, 2 * kWarpgroupThreads);
  }

 private:
  static constexpr bool kApplies = kTileWarpgroups == 2 && kSlabs == 1 && kStagedOutput && !kMayIdle;

  u32 yielding_step_ = ~0U;
  bool leads_ = false;
};

class Mainloop {
 public:
  // `first_row` is the warp's own.
  TT_DEVICE Mainloop(const GemmParams& params, StageRing& ring, int warpgroup_in_tile, int first_row)
      : turns_(warpgroup_in_tile),
        ring_(ring),
        scales_(params, first_row),
        warpgroup_in_tile_(warpgroup_in_tile) {}

  // Passes over another warpgroup's tile.
  TT_DEVICE void skip(u32 steps) {
    ring_.skip(steps + kResidualSteps);
    scales_.skip(steps);
  }

  // Takes part in a tile in which this warpgroup has no rows, and leaves the tensor cores to the others.
  TT_DEVICE void idle(u32 steps) {
    TT_NO_UNROLL
    for (u32 step = 0; step < steps + kResidualSteps; ++step, ring_.advance()) {
      ring_.wait();
      __syncwarp();
      ring_.release(ring_.slot());
      if (step >= steps) continue;
      scales_.move_to(step);
      scales_.release_before(step);
    }
    scales_.end_tile();
  }

  // Calls `issued` as soon as the tensor cores are free for another warpgroup.
  template <class Callback>
  TT_DEVICE void run(Accumulators& sums, u32 steps, Callback issued) {
    if constexpr (kPartials > 0) {
      run_promoted(sums, steps, issued);
    } else {
      run_direct(sums, steps, issued);
    }
  }

 private:
  static constexpr int kInstructionsPerSlab = 4;
  static constexpr int kPieces = kTileColumns / kInstructionColumns;

  // One instruction's K is 32 bytes along a row, or 16 rows of a transposed tile.
  template <bool kTransposed>
  TT_DEVICE static constexpr int k_offset(int slab, int instruction) {
    return slab * kSlabBytes + instruction * (kTransposed ? 16 * kRowBytes : 32);
  }

  TT_DEVICE Descriptor rows() const {
    return Descriptor(ring_.address() + warpgroup_in_tile_ * kOutRowBlocks * kRowBlockBytes,
                      kRowsTransposed ? kRowBlockBytes : 16);
  }
  TT_DEVICE Descriptor columns() const {
    return Descriptor(ring_.address() + kRowsOperandBytes, kColumnsTransposed ? kRowBlockBytes : 16);
  }

  // One step's instructions stay in flight while the next step's are issued.
  template <class Sums, class Callback>
  TT_DEVICE void run_direct(Sums& sums, u32 steps, Callback issued) {
    const Stagger stagger(ring_.stages(), steps, warpgroup_in_tile_);
    u32 previous = 0;
    TT_NO_UNROLL
    for (u32 step = 0; step < steps; ++step) {
      stagger.before_step(step);
      ring_.wait();
      const Descriptor a = rows();
      const Descriptor b = columns();
      pin(sums);
      wgmma_begin();
      TT_UNROLL
      for (int i = 0; i < kSlabs * kInstructionsPerSlab; ++i) {
        const int slab = i / kInstructionsPerSlab;
        const int instruction = i % kInstructionsPerSlab;
        TT_UNROLL
        for (int block = 0; block < kRowBlocks; ++block) {
          multiply(sums[block],
                   a.at(block_row(block) * kRowBytes + k_offset<kRowsTransposed>(slab, instruction)),
                   b.at(k_offset<kColumnsTransposed>(slab, instruction)), i > 0 || step > 0);
        }
      }
      wgmma_commit();
      wgmma_wait<1>();
      if (step > 0) ring_.release(previous);
      previous = ring_.slot();
      ring_.advance();
    }
    stagger.after_last_step();
    issued();
    wgmma_wait<0>();
    pin(sums);
    ring_.release(previous);
  }

  // fp8 instructions keep about 14 bits, so each slab's products are added to the sums in f32. A round is one
  // slab of one piece of the tile.
  static constexpr int kRounds = kSlabs * kRowBlocks * kPieces;
  using Partial = Sum[kInstructionColumns / 2];

  TT_DEVICE static constexpr int slab_of(int round) { return round / kPieces / kRowBlocks; }
  TT_DEVICE static constexpr int block_of(int round) { return round / kPieces % kRowBlocks; }
  TT_DEVICE static constexpr int column_of_round(int round) { return round % kPieces * kInstructionColumns; }

  TT_DEVICE static void issue_round(Partial& partial, Descriptor a, Descriptor b, int round) {
    pin(partial);
    wgmma_begin();
    TT_UNROLL
    for (int i = 0; i < kInstructionsPerSlab; ++i) {
      const int k = k_offset<false>(slab_of(round), i);
      multiply(partial, a.at(block_row(block_of(round)) * kRowBytes + k),
               b.at(column_of_round(round) * kRowBytes + k), i > 0);
    }
    wgmma_commit();
  }

  template <int kPending>
  TT_DEVICE static void add_round(Accumulators& sums, Partial& partial, const ScaleReader::Scales& scales,
                                  int round) {
    wgmma_wait<kPending>();
    pin(partial);
    ScaleReader::promote(sums[block_of(round)], partial, scales, column_of_round(round));
  }

  // With two partial sums, one round is added while the next runs. With one, the tensor cores wait for the
  // additions, so the barriers are dealt with while a round runs.
  template <class Callback>
  TT_DEVICE void run_promoted(Accumulators& sums, u32 steps, Callback issued) {
    constexpr int kSets = larger(kPartials, 1);
    Partial partials[kSets] = {};
    TT_UNROLL
    for (int i = 0; i < kRowBlocks * kTileColumns / 2; ++i) sums[i % kRowBlocks][i / kRowBlocks] = 0;
    u32 previous = 0;
    ScaleReader::Scales scales[kSets] = {};
    scales_.move_to(0);
    ring_.wait();
    TT_NO_UNROLL
    for (u32 step = 0; step < steps; ++step) {
      const Descriptor a = rows();
      const Descriptor b = columns();
      TT_UNROLL
      for (int round = 0; round < kRounds; ++round) {
        scales[round % kSets] = scales_.read(slab_of(round), block_of(round), column_of_round(round),
                                             scales[(round + kSets - 1) % kSets]);
        if (round == 0) turns_.wait();
        issue_round(partials[round % kSets], a, b, round);
        if (round == kRounds - 1) turns_.pass();
        if (round == 0 && step > 0) ring_.release(previous);
        if (round == 0) scales_.release_before(step);
        if (kPartials == 2 && round > 0)
          add_round<1>(sums, partials[(round - 1) % kSets], scales[(round - 1) % kSets], round - 1);
        if (round == kRounds - 1) {
          previous = ring_.slot();
          ring_.advance();
          if (step + 1 < steps) {
            scales_.move_to(step + 1);
            ring_.wait();
          }
        }
        if (kPartials == 1 || round == kRounds - 1)
          add_round<0>(sums, partials[round % kSets], scales[round % kSets], round);
      }
    }
    issued();
    scales_.end_tile();
    ring_.release(previous);
  }

  Turns<kTakesTurns ? kConsumers : 1, kFirstTurnBarrier> turns_;
  StageRing& ring_;
  ScaleReader scales_;
  int warpgroup_in_tile_;
};

}  // namespace tt::hopper
