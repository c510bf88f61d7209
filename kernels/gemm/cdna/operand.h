#pragma once

#include "kernels/gemm/cdna/scale_copy.h"

namespace tt {

// A or B on its way to the matrix unit. The last step of K, which may be ragged, is fetched first. The loops
// therefore check no bounds, and only scalar code moves from step to step. Fetches past the end load zeros.
template <class Side, u32 kFirstByte>
class Operand {
  static constexpr bool kAlongDepth = Side::kAlongDepth;
  using Copy = CopyFor<Side::kRows, kAlongDepth>;
  using Tile = typename Copy::Tile;
  using Scales = ScaleCopy<Side>;
  static constexpr int kPlaces = Tile::places_for(Side::kFragments);
  static constexpr u32 kTileBytes = Side::kRows * kLineBytes * kSlices;

 public:
  static constexpr int kFragments = Side::kFragments;
  static constexpr int kLoads = Copy::kLoads + Scales::kLoads;
  static constexpr u32 kStageBytes = kTileBytes + Scales::kBytes;
  static constexpr u32 kEndByte = kFirstByte + config::shared_stages * kStageBytes;

  // A step in flight. CDNA4 does not use it.
  struct Held {
    typename Copy::Held chunks;
    typename Scales::Held scales;
  };

  TT_DEVICE Operand(u8* shared, const Side& side, Range depths)
      : shared_(shared),
        next_(as_scalar(side.matrix.data + side.index * side.matrix.batch_bytes +
                        (kAlongDepth ? side.rows.first : depths.first) * side.matrix.line_bytes +
                        i64{kAlongDepth ? depths.first : side.rows.first} * kElementBytes)),
        step_bytes_(config::block_k *
                    (kAlongDepth ? kElementBytes : static_cast<u32>(side.matrix.line_bytes))),
        whole_steps_((depths.size - 1) / config::block_k),
        last_depth_(depths.size - whole_steps_ * config::block_k),
        copy_(Window<typename Side::Order>{static_cast<u32>(side.matrix.line_bytes),
                                           static_cast<u32>(side.rows.size), side.value_row}),
        scales_(side, depths, kFirstByte + kTileBytes) {
    TT_UNROLL
    for (int i = 0; i < kPlaces; ++i)
      places_[i] = in_register(kFirstByte + Tile::lane_place(Side::first_fragment(), i));
  }

  TT_DEVICE void fetch_first(Held& held, u32 stage) {
    copy_.fetch(held.chunks, shared_, tile(stage), {next_ + u64{step_bytes_} * whole_steps_, kWholeRange},
                last_depth_);
    scales_.fetch(held.scales, shared_, tile(stage) + kTileBytes, whole_steps_);
  }

  TT_DEVICE void fetch(Held& held, u32 stage) {
    copy_.fetch(held.chunks, shared_, tile(stage), {next_, whole_steps_ > 0 ? kWholeRange : 0}, kWholeStep);
    scales_.fetch(held.scales, shared_, tile(stage) + kTileBytes, next_step_++);
    next_ += step_bytes_;
    --whole_steps_;
  }

  TT_DEVICE void put(const Held& held, u32 stage) const {
    copy_.put(held.chunks, shared_ + tile(stage));
    scales_.put(held.scales, shared_ + tile(stage) + kTileBytes);
  }

  template <int kCount>
  TT_DEVICE void read(Fragment (&fragments)[kCount], u32 stage, int slice, int first = 0,
                      int count = kCount) const {
    TT_UNROLL
    for (int i = 0; i < count; ++i) {
      fragments[i] = {Tile::read(shared_ + stage * kStageBytes, places_, first + i, slice),
                      scales_.read(shared_ + stage * kStageBytes, first + i, slice)};
    }
  }

 private:
  // No power of two: clang 19 would choose between that and 0 in vector code, and then loop over the lanes.
  static constexpr u32 kWholeRange = kOutOfRange - kChunkBytes;

  static TT_DEVICE u32 tile(u32 stage) { return kFirstByte + stage * kStageBytes; }

  u8* shared_;
  const u8* next_;
  u32 step_bytes_;
  int whole_steps_;  // That are still to be fetched.
  u32 last_depth_;
  int next_step_ = 0;
  Copy copy_;
  Scales scales_;
  u32 places_[kPlaces];
};

using OperandA = Operand<SideA, 0>;
using OperandB = Operand<SideB, OperandA::kEndByte>;
static_assert(OperandB::kEndByte == config::shared_bytes);

constexpr int kStepLoads = OperandA::kLoads + OperandB::kLoads;

}  // namespace tt
