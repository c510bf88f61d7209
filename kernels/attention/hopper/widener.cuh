#pragma once

#include "kernels/attention/hopper/item.cuh"

// The warpgroup that widens 8-bit keys and values to 16 bits, as wgmma needs. That is exact.
namespace tt::hopper {

template <Type kTo, Type kFrom = kKeyType>
TT_DEVICE u32 widen_pair(u16 pair) {
  // An e5m2 is the upper half of an f16.
  const u32 halves = kFrom == Type::e4m3 ? ptx::e4m3x2_to_f16x2(pair) : __byte_perm(pair, 0, 0x1404);
  if constexpr (kTo == Type::f16) return halves;
  return __byte_perm(bit_cast<u32>(ptx::f16_to_f32(halves & 0xffff)),
                     bit_cast<u32>(ptx::f16_to_f32(halves >> 16)), 0x7632);
}

template <Type kTo>
TT_DEVICE uint4 widen_eight(u32 low, u32 high) {
  return {widen_pair<kTo>(low & 0xffff), widen_pair<kTo>(low >> 16), widen_pair<kTo>(high & 0xffff),
          widen_pair<kTo>(high >> 16)};
}

class Widener {
 public:
  TT_DEVICE explicit Widener(const ScheduledParams& params) : params_(params) {}

  // It follows the producer's order.
  TT_DEVICE void run() {
    for (u32 index = 0;; ++index) {
      wait_for_tile(kNarrowKeys, narrow_keys_);
      const int tiles = from_queue(queued_item(index).tiles);
      if (tiles == 0) break;
      TT_NO_UNROLL
      for (int tile = 0; tile <= tiles; ++tile) {
        if (tile < tiles) widen<kKeys>(narrow_keys_, keys_);
        if (tile > 0) widen<kValues>(narrow_values_, values_);
      }
    }
  }

 private:
  TT_DEVICE static void wait_for_tile(Ring ring, const RingCursor& cursor) {
    barrier_wait(full_barrier(ring, cursor.slot), cursor.parity);
  }

  // The warpgroup takes 16 rows of a panel at a time. Eight lanes take the same 16 bytes of eight rows, which
  // the swizzle puts in different banks.
  template <Ring kRing>
  TT_DEVICE void widen(RingCursor& source, RingCursor& cursor) const {
    constexpr Ring kSourceRing = loaded_ring(kRing);
    constexpr int kColumns = kRing == kKeys ? kDimQk : kDimV;
    constexpr Type kTo = kRing == kKeys ? kInType : kSecondType;
    constexpr int kRowsInFlight = kTileKeys % 64 == 0 && kConsumers == 1 ? 4 : (kTileKeys % 32 == 0 ? 2 : 1);
    const u32 thread = thread_index() % kWarpgroupThreads;
    const u32 row = thread % 8 + thread / 32 % 2 * 8;
    const u32 column = (thread / 8 % 4 + thread / 64 * 4) * 16;
    const u32 from = tile_of(kSourceRing, source.slot) + swizzled(row, column);
    const u32 to =
        tile_of(kRing, cursor.slot) + column / 64 * kKeyPanelBytes + swizzled(row, column % 64 * 2);
    wait_for_tile(kSourceRing, source);
    barrier_wait(empty_barrier(kRing, cursor.slot), cursor.parity ^ 1);
    TT_UNROLL
    for (int panel = 0; panel < panels_of(kColumns); ++panel) {
      if (panel * kRowBytes + column >= kColumns) continue;
      TT_NO_UNROLL
      for (int first = 0; first < kKeyPanelBytes; first += kRowsInFlight * 16 * kRowBytes) {
        uint4 narrow[kRowsInFlight];
        TT_UNROLL
        for (int i = 0; i < kRowsInFlight; ++i)
          narrow[i] = shared_at<uint4>(from + panel * kKeyPanelBytes + first + i * 16 * kRowBytes);
        TT_UNROLL
        for (int i = 0; i < kRowsInFlight; ++i) {
          const u32 offset = 2 * panel * kKeyPanelBytes + first + i * 16 * kRowBytes;
          shared_at<uint4>(to + offset) = widen_eight<kTo>(narrow[i].x, narrow[i].y);
          shared_at<uint4>((to ^ 16) + offset) = widen_eight<kTo>(narrow[i].z, narrow[i].w);
        }
      }
    }
    fence_for_async();
    __syncwarp();
    if (lane_index() == 0) {
      barrier_arrive(full_barrier(kRing, cursor.slot));
      barrier_arrive(empty_barrier(kSourceRing, source.slot));
    }
    cursor.advance(kWidenedStages);
    source.advance(params_.loaded_stages);
  }

  const ScheduledParams& params_;
  RingCursor narrow_keys_;
  RingCursor narrow_values_;
  RingCursor keys_;
  RingCursor values_;
};

}  // namespace tt::hopper
