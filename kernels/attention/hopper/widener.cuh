#pragma once

#include "kernels/attention/hopper/item.cuh"

// The warpgroup that turns 8-bit keys and values into the queries' type, as wgmma needs. That is exact.
namespace tt::hopper {

template <Type kFrom = kKeyType, Type kTo = kInType>
TT_DEVICE u32 widen_pair(u16 pair) {
  // An e5m2 is the upper half of an f16.
  const u32 halves = kFrom == Type::e4m3 ? ptx::e4m3x2_to_f16x2(pair) : __byte_perm(pair, 0, 0x1404);
  if constexpr (kTo == Type::f16) return halves;
  return __byte_perm(bit_cast<u32>(ptx::f16_to_f32(halves & 0xffff)),
                     bit_cast<u32>(ptx::f16_to_f32(halves >> 16)), 0x7632);
}

TT_DEVICE uint4 widen_eight(u32 low, u32 high) {
  return {widen_pair(low & 0xffff), widen_pair(low >> 16), widen_pair(high & 0xffff), widen_pair(high >> 16)};
}

class Widener {
 public:
  TT_DEVICE explicit Widener(const ScheduledParams& params) : params_(params) {}

  // It follows the producer's order.
  TT_DEVICE void run() {
    for (u32 index = 0;; ++index) {
      wait_for_tile();
      const int tiles = from_queue(queued_item(index).tiles);
      if (tiles == 0) break;
      TT_NO_UNROLL
      for (int tile = 0; tile <= tiles; ++tile) {
        if (tile < tiles) widen<kDimQk>(kKeys, keys_, key_tile(keys_.slot));
        if (tile > 0) widen<kDimV>(kValues, values_, value_tile(values_.slot));
      }
    }
  }

 private:
  TT_DEVICE void wait_for_tile() const { barrier_wait(full_barrier(kNarrow, narrow_.slot), narrow_.parity); }

  // The warpgroup takes 16 rows of a panel at a time. Eight lanes take the same 16 bytes of eight rows, which
  // the swizzle puts in different banks.
  template <int kColumns>
  TT_DEVICE void widen(Ring ring, RingCursor& cursor, u32 tile) {
    constexpr int kRowsInFlight = kTileKeys % 64 == 0 && kConsumers == 1 ? 4 : (kTileKeys % 32 == 0 ? 2 : 1);
    const u32 thread = thread_index() % kWarpgroupThreads;
    const u32 row = thread % 8 + thread / 32 % 2 * 8;
    const u32 column = (thread / 8 % 4 + thread / 64 * 4) * 16;
    const u32 from = narrow_tile(narrow_.slot) + swizzled(row, column);
    const u32 to = tile + column / 64 * kKeyPanelBytes + swizzled(row, column % 64 * 2);
    wait_for_tile();
    barrier_wait(empty_barrier(ring, cursor.slot), cursor.parity ^ 1);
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
          shared_at<uint4>(to + offset) = widen_eight(narrow[i].x, narrow[i].y);
          shared_at<uint4>((to ^ 16) + offset) = widen_eight(narrow[i].z, narrow[i].w);
        }
      }
    }
    fence_for_async();
    __syncwarp();
    if (lane_index() == 0) {
      barrier_arrive(full_barrier(ring, cursor.slot));
      barrier_arrive(empty_barrier(kNarrow, narrow_.slot));
    }
    cursor.advance(kWidenedStages);
    narrow_.advance(params_.narrow_slots);
  }

  const ScheduledParams& params_;
  RingCursor narrow_;
  RingCursor keys_;
  RingCursor values_;
};

}  // namespace tt::hopper
