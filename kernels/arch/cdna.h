#pragma once

#include "kernels/arch/mfma.h"

// What the kernels for CDNA3 and CDNA4 schedule by hand: buffer loads, waits and barriers.
namespace tt {

#if defined(__gfx950__)
constexpr bool kIsCdna4 = true;
#else
constexpr bool kIsCdna4 = false;
#endif

// A lane offset that is past the end of every buffer.
constexpr u32 kOutOfRange = 0x80000000U;

// Memory that a wave addresses by 32-bit offsets. A lane whose offset is `bytes` or more loads zeros and
// stores nothing. Sources differ on whether the check counts a wave's offset, so that must never decide it.
// Both members must be the same in all lanes.
struct Buffer {
  const u8* start;
  u32 bytes;
};

// `device` goes past the chiplet's own L2, as an atomic of that scope does.
enum class Scope : int { chiplet = 0, device = 16 };

TT_DEVICE WordVector<4> descriptor_of(const Buffer& buffer) {
  constexpr u32 kPlainWords = 0x20000;
  const u64 start = reinterpret_cast<u64>(buffer.start);
  return WordVector<4>{static_cast<u32>(start), static_cast<u32>(start >> 32), buffer.bytes, kPlainWords};
}

#if !defined(TT_EMULATED)
// LLVM's own names, since clang has builtins for these only from version 19, and ROCm 6.0 has version 17.
#define TT_INTRINSIC(Result, name, llvm_name, ...) \
  __attribute__((device)) Result name(__VA_ARGS__) __asm(llvm_name)
TT_INTRINSIC(u32, buffer_load_4, "llvm.amdgcn.raw.buffer.load.i32", WordVector<4>, u32, u32, int);
TT_INTRINSIC(WordVector<2>, buffer_load_8, "llvm.amdgcn.raw.buffer.load.v2i32", WordVector<4>, u32, u32, int);
TT_INTRINSIC(WordVector<4>, buffer_load_16, "llvm.amdgcn.raw.buffer.load.v4i32", WordVector<4>, u32, u32,
             int);
TT_INTRINSIC(void, buffer_store_16, "llvm.amdgcn.raw.buffer.store.v4i32", WordVector<4>, WordVector<4>, u32,
             u32, int);
#undef TT_INTRINSIC
#endif

// The compiler waits for these loads itself, where their values are first used.
template <int kBytes, Scope kScope = Scope::chiplet>
TT_DEVICE WordVector<kBytes / 4> load_from(const Buffer& buffer, u32 lane_offset, u32 wave_offset = 0) {
  constexpr int kPolicy = static_cast<int>(kScope);
  if constexpr (kBytes == 16) {
    return buffer_load_16(descriptor_of(buffer), lane_offset, wave_offset, kPolicy);
  } else if constexpr (kBytes == 8) {
    return buffer_load_8(descriptor_of(buffer), lane_offset, wave_offset, kPolicy);
  } else {
    return buffer_load_4(descriptor_of(buffer), lane_offset, wave_offset, kPolicy);
  }
}

template <Scope kScope>
TT_DEVICE void store_to(const Buffer& buffer, u32 lane_offset, WordVector<4> words) {
  constexpr int kPolicy = static_cast<int>(kScope);
  buffer_store_16(words, descriptor_of(buffer), lane_offset, 0, kPolicy);
}

// Puts a pointer that all lanes share in scalar registers, where a buffer's start must be.
TT_DEVICE const u8* as_scalar(const u8* pointer) {
  const u64 bits = reinterpret_cast<u64>(pointer);
  const u32 low = __builtin_amdgcn_readfirstlane(static_cast<u32>(bits));
  const u32 high = __builtin_amdgcn_readfirstlane(static_cast<u32>(bits >> 32));
  return reinterpret_cast<const u8*>(u64{high} << 32 | low);  // NOLINT(performance-no-int-to-ptr)
}

TT_DEVICE u32 low_halves(u32 first, u32 second) { return __builtin_amdgcn_perm(second, first, 0x05040100); }
TT_DEVICE u32 high_halves(u32 first, u32 second) { return __builtin_amdgcn_perm(second, first, 0x07060302); }

// Hides how a value came about. The compiler would otherwise take a constant out of an address, find it too
// large for the instruction's offset, and add it inside the loop.
TT_DEVICE u32 in_register(u32 value) {
#if !defined(TT_EMULATED)
  asm volatile("" : "+v"(value));
#endif
  return value;
}

#if defined(__gfx950__)
// Starts to copy 16 bytes for each lane to `shared + wave_place + 16 * lane`. The compiler does not know of
// it, so nothing waits for it but `wait_for_memory`. It is assembly because clang 20 drains its own builtin.
TT_DEVICE void load_directly(u8* shared, u32 wave_place, const Buffer& buffer, u32 lane_offset) {
#if defined(TT_EMULATED)
  emulator::load_directly(shared + wave_place + 16 * lane_index(), descriptor_of(buffer), lane_offset);
#else
  // The compiler may restore a spilled descriptor by a vector instruction just before this, and pads no
  // hazard of inline assembly. The load must then wait for five instructions: the move, and four idle ones.
  asm volatile("s_mov_b32 m0, %0\ns_nop 3\nbuffer_load_dwordx4 %1, %2, 0 offen lds"
               :
               : "s"((__attribute__((address_space(3))) u8*)shared + wave_place), "v"(lane_offset),
                 "s"(descriptor_of(buffer))
               : "memory", "m0");
#endif
}

// The same for one word from each lane's own address, to `shared + wave_place + 4 * lane`.
TT_DEVICE void load_word_directly(u8* shared, u32 wave_place, const float* word) {
#if defined(TT_EMULATED)
  emulator::load_word_directly(shared + wave_place + 4 * lane_index(), word);
#else
  asm volatile("s_mov_b32 m0, %0\ns_nop 0\nglobal_load_lds_dword %1, off"
               :
               : "s"((__attribute__((address_space(3))) u8*)shared + wave_place), "v"(word)
               : "memory", "m0");
#endif
}

// Each 16 lanes read 4 lines of 16 elements of 16 bits. Lane i points at line i / 4, element 4 * (i % 4), and
// gets element i of each line.
TT_DEVICE WordVector<2> read_transposed(const u8* shared) {
#if defined(TT_EMULATED)
  return emulator::read_transposed<WordVector<2>>(shared);
#else
  using Shorts = __attribute__((address_space(3))) Vector<short, 4>;
  return bit_cast<WordVector<2>>(__builtin_amdgcn_ds_read_tr16_b64_v4i16((Shorts*)shared));
#endif
}
#else
TT_DEVICE void load_directly(u8* shared, u32 wave_place, const Buffer& buffer, u32 lane_offset);
TT_DEVICE void load_word_directly(u8* shared, u32 wave_place, const float* word);
TT_DEVICE WordVector<2> read_transposed(const u8* shared);
#endif

// The compiler moves no instruction across this. Unfenced, it lifts the wait for a load above the products
// that were to hide it.
TT_DEVICE void fence_schedule() { __builtin_amdgcn_sched_barrier(0); }

constexpr int kAnyLoads = 63;

// Waits for all of this wave's work in shared memory, and until at most `kLoadsLeft` of its global loads and
// stores are in flight. Loads end in order.
template <int kLoadsLeft = kAnyLoads>
TT_DEVICE void wait_for_memory() {
  static_assert(kLoadsLeft >= 0 && kLoadsLeft <= kAnyLoads);
  constexpr int kAnyExports = 7 << 4;
  fence_schedule();
  __builtin_amdgcn_s_waitcnt(kLoadsLeft % 16 | kAnyExports | kLoadsLeft / 16 << 14);
}

// Unlike `barrier`, it waits for no memory, so loads stay in flight.
TT_DEVICE void bare_barrier() {
  fence_schedule();
  asm volatile("" ::: "memory");
  __builtin_amdgcn_s_barrier();
  asm volatile("" ::: "memory");
  fence_schedule();
}

// Of two waves on a SIMD, the one with the higher priority issues first.
template <int kPriority>
TT_DEVICE void set_priority() {
  __builtin_amdgcn_s_setprio(kPriority);
}

// Like `arrives_last`, for blocks that wrote at device scope. That needs no fence, which would write back and
// invalidate the L2 in every wave.
TT_DEVICE bool arrives_last_unfenced(int* counter, int parts, int* flag) {
  wait_for_memory<0>();
  bare_barrier();
  if (thread_index() == 0) {
    *flag = atomic_add(counter, 1) == parts - 1;
    if (*flag) atomic_add(counter, -parts);
  }
  wait_for_memory();
  bare_barrier();
  return *flag != 0;
}

}  // namespace tt
