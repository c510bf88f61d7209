#pragma once

#include "kernels/arch/common.h"
#include "kernels/arch/tensor_map.h"

// The instructions of sm_90a. Shared memory is named by 32-bit addresses throughout.
namespace tt::hopper {

constexpr int kWarpgroupThreads = 128;
// One row of the 128-byte swizzle, in which every operand tile is kept. Tiles are aligned to 8 rows.
constexpr int kRowBytes = 128;

TT_DEVICE u32 shared_base() { return static_cast<u32>(__cvta_generic_to_shared(ptx::dynamic_shared())); }

// The shuffle tells the compiler that the value is the same in all lanes.
TT_DEVICE int uniform_warp_index() { return __shfl_sync(0xffffffffU, threadIdx.x / 32, 0); }

TT_DEVICE bool elect_one_lane() {
  u32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected != 0;
}

template <int kRegisters>
TT_DEVICE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
template <int kRegisters>
TT_DEVICE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

// Named barriers, 1 to 15.
TT_DEVICE void named_sync(int id, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}
TT_DEVICE void named_arrive(int id, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

// Warpgroups take turns, in order, on a named barrier each. Left to
// themselves they fall into step, and then want the tensor cores, and leave them idle, at the same times.
template <int kWarpgroups, int kFirstBarrier>
class Turns {
 public:
  TT_DEVICE explicit Turns(int warpgroup) : warpgroup_(warpgroup) {
    if (warpgroup == kWarpgroups - 1) pass();
  }
  // Takes the last warpgroup's final arrival, which leaves the barriers as they were found.
  TT_DEVICE ~Turns() {
    if (warpgroup_ == 0) wait();
  }

  TT_DEVICE void wait() const {
    if constexpr (kWarpgroups > 1) named_sync(kFirstBarrier + warpgroup_, 2 * kWarpgroupThreads);
  }
  TT_DEVICE void pass() const {
    const int next = warpgroup_ + 1 == kWarpgroups ? 0 : warpgroup_ + 1;
    if constexpr (kWarpgroups > 1) named_arrive(kFirstBarrier + next, 2 * kWarpgroupThreads);
  }

 private:
  int warpgroup_;
};

// Clusters.

TT_DEVICE u32 cluster_rank() {
  u32 rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}
TT_DEVICE void cluster_sync() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }
// Orders no memory access, and so does not wait for earlier stores.
TT_DEVICE void cluster_meet() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}
TT_DEVICE u32 in_block(u32 address, u32 rank) {
  u32 mapped;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
  return mapped;
}
TT_DEVICE void load_cluster(u32 (&words)[4], u32 mapped) {
  asm volatile("ld.shared::cluster.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(mapped)
               : "memory");
}

// Barriers in shared memory.

TT_DEVICE void barrier_init(u32 barrier, u32 arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}
TT_DEVICE void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }
TT_DEVICE void barrier_arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}
TT_DEVICE void barrier_arrive_mapped(u32 mapped) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(mapped) : "memory");
}
TT_DEVICE void barrier_expect(u32 barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}
// Unlike barrier_expect, it does not arrive.
TT_DEVICE void barrier_expect_more(u32 barrier, u32 bytes) {
  asm volatile("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}
TT_DEVICE void barrier_wait(u32 barrier, u32 parity) {
  asm volatile(
      "{ .reg .pred done;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
      "@!done bra again; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

// A copy of 4 bytes to shared memory that does not wait. The barrier's count must include the later arrival.
TT_DEVICE void copy_word(u32 to, const void* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(from) : "memory");
}
TT_DEVICE void barrier_arrive_after_copies(u32 barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}
TT_DEVICE void wait_for_word_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// L2 evicts other lines before this one, so discard it once it has been read.
TT_DEVICE void store_to_stay_in_l2(float2* address, float2 value) {
  u64 policy;
  asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
  asm volatile("st.global.L2::cache_hint.v2.f32 [%0], {%1, %2}, %3;" ::"l"(address), "f"(value.x),
               "f"(value.y), "l"(policy)
               : "memory");
}

// Drops 128 aligned bytes from L2 without writing them back. They hold anything afterwards.
TT_DEVICE void discard_line(const void* address) {
  asm volatile("discard.global.L2 [%0], 128;" ::"l"(address) : "memory");
}
TT_DEVICE void prefetch_line(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// What is computed from the result stays where it is used, and so holds no register through a loop.
template <class T>
TT_DEVICE T unhoisted(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

// A position in a ring of buffers, and the parity of the pass over it.
struct RingCursor {
  u32 slot = 0;
  u32 parity = 0;

  TT_DEVICE void advance(u32 slots) {
    if (++slot == slots) {
      slot = 0;
      parity ^= 1;
    }
  }
  TT_DEVICE void skip(u32 count, u32 slots) {
    parity ^= (slot + count) / slots & 1;
    slot = (slot + count) % slots;
  }
};

// TMA. Our tensor maps have four dimensions, x being the contiguous one.

struct Box {
  int x;
  int y;
  int z;
  int w;
};

TT_DEVICE void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}
TT_DEVICE void prefetch_box(const TensorMap& map, Box at) {
  asm volatile("cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1, %2, %3, %4}];" ::"l"(&map), "r"(at.x),
               "r"(at.y), "r"(at.z), "r"(at.w)
               : "memory");
}
TT_DEVICE void load_box(u32 to, const TensorMap& map, Box at, u32 barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(to),
      "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(barrier)
      : "memory");
}
// Writes the same address, and signals the same barrier, in every block of the mask.
TT_DEVICE void multicast_box(u32 to, const TensorMap& map, Box at, u32 barrier, u16 blocks) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(to),
      "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(barrier), "h"(blocks)
      : "memory");
}

TT_DEVICE int position_of(const BoundedMap& map, int row, int outer) {
  return row * map.row_step + outer * map.outer_step;
}

struct BoundedBox {
  int x;
  int rows;  // That are loaded. The box's others become zeros.
  int z;
  int end;  // The position after the last of them.
};

// It multicasts unless `blocks` is 0.
TT_DEVICE void load_rows(u32 to, const BoundedMap& from, BoundedBox at, u32 barrier, u16 blocks) {
  if (blocks == 0) {
    asm volatile(
        "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4, %5, %6}], [%7];" ::"r"(to),
        "l"(&from.map), "r"(at.x), "r"(kBoundedRows - at.rows), "r"(at.z), "r"(at.end), "r"(kBoundedRows),
        "r"(barrier)
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
        " [%0], [%1, {%2, %3, %4, %5, %6}], [%7], %8;" ::"r"(to),
        "l"(&from.map), "r"(at.x), "r"(kBoundedRows - at.rows), "r"(at.z), "r"(at.end), "r"(kBoundedRows),
        "r"(barrier), "h"(blocks)
        : "memory");
  }
}
TT_DEVICE void store_box(const TensorMap& map, Box at, u32 from) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];" ::"l"(&map),
      "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(from)
      : "memory");
}
TT_DEVICE void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }
// Waits until all but the latest groups have read their shared memory.
template <int kPending>
TT_DEVICE void wait_for_store_sources() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}
// Each thread that wrote shared memory calls this before TMA or wgmma may read it.
TT_DEVICE void fence_for_async() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// The compiler splits a predicated store of a vector type into its words.
TT_DEVICE void store_global(void* address, const u32 (&words)[4]) {
  asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(words[0]), "r"(words[1]),
               "r"(words[2]), "r"(words[3])
               : "memory");
}

// Shared memory.

// Where a byte of a swizzled tile's row is kept.
TT_DEVICE u32 swizzled(u32 row, u32 byte) { return row * kRowBytes + (byte ^ (row & 7) << 4); }

template <class T>
TT_DEVICE T& shared_at(u32 address) {
  return *static_cast<T*>(__cvta_shared_to_generic(address));
}

// Four 8x8 matrices of 16-bit elements. Lane 8i + r gives the address of row r of matrix i.
template <bool kTransposed>
TT_DEVICE void store_matrices(u32 address, const u32 (&words)[4]) {
  if constexpr (kTransposed) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
                 "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
  } else {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
                 "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
  }
}
template <bool kTransposed>
TT_DEVICE void load_matrices(u32 (&words)[4], u32 address) {
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address)
                 : "memory");
  }
}

// wgmma. The instruction itself is generated for each shape (kernels/runtime/cuda/wgmma.hpp). Of a
// warpgroup's 64 rows, a thread holds two: accumulator i is at row 16 * warp + lane / 4 + 8 * (i / 2 % 2)
// and column 8 * (i / 4) + 2 * (lane % 4) + i % 2.

// An operand in the 128-byte swizzle. Where M or N is the contiguous dimension, `panel_bytes` lie between
// each 64 of its elements and the next.
struct Descriptor {
  u32 low;

  TT_DEVICE explicit Descriptor(u32 address, u32 panel_bytes = 16)
      : low((address & 0x3ffff) >> 4 | panel_bytes >> 4 << 16) {}
  TT_DEVICE u64 at(u32 offset) const {
    constexpr u64 kEightRowsAndSwizzle = u64{8 * kRowBytes >> 4} << 32 | u64{1} << 62;
    return kEightRowsAndSwizzle | (low + (offset >> 4));
  }
};

TT_DEVICE void wgmma_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
TT_DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int kPending>
TT_DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// Keeps the compiler from moving uses of wgmma's registers across the fences and waits.
TT_DEVICE void pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }
TT_DEVICE void pin(i32& value) { asm volatile("" : "+r"(value)::"memory"); }
TT_DEVICE void pin(u32& value) { asm volatile("" : "+r"(value)::"memory"); }
template <class T, int kCount>
TT_DEVICE void pin(T (&values)[kCount]) {
  TT_UNROLL
  for (int i = 0; i < kCount; ++i) pin(values[i]);
}

}  // namespace tt::hopper
