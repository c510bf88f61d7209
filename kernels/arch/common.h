#pragma once

#include "kernels/arch/base.h"
#include "kernels/arch/formats.h"
#include "kernels/arch/ptx.h"

// What every GPU has, under one spelling. Blocks are one-dimensional, and hold whole waves.
namespace tt {

#if TT_NVIDIA

constexpr int kWaveSize = 32;

TT_DEVICE int thread_index() { return threadIdx.x; }
TT_DEVICE int block_threads() { return blockDim.x; }
TT_DEVICE u32 block_x() { return blockIdx.x; }
TT_DEVICE u32 block_y() { return blockIdx.y; }
TT_DEVICE u32 block_z() { return blockIdx.z; }
TT_DEVICE u32 grid_x() { return gridDim.x; }
TT_DEVICE int wave_index() { return thread_index() / kWaveSize; }

// The launch must ask for these bytes as dynamic shared memory. On AMD they are static.
template <int kBytes>
TT_DEVICE u8* block_memory() {
  return ptx::dynamic_shared();
}

TT_DEVICE void barrier() { __syncthreads(); }
TT_DEVICE u32 shuffle_word(u32 word, int lane) { return __shfl_sync(0xffffffffU, word, lane); }
// Tells the compiler that all lanes of the wave hold this value.
TT_DEVICE int uniform(int value) { return value; }

// Relaxed, and of device scope. It returns the earlier value.
template <class T>
TT_DEVICE T atomic_add(T* address, T value) {
  return atomicAdd(address, value);
}

TT_DEVICE void fence_device() { __threadfence(); }

TT_DEVICE u64 wall_nanoseconds() { return ptx::global_timer(); }

// A kernel launched with `overlaps_previous` calls the first before it touches global memory.
#if __CUDA_ARCH__ >= 900
TT_DEVICE void wait_for_previous_kernel() { ptx::wait_for_previous_grid(); }
TT_DEVICE void let_next_kernel_start() { ptx::launch_dependent_grids(); }
#else
TT_DEVICE void wait_for_previous_kernel() {}
TT_DEVICE void let_next_kernel_start() {}
#endif

TT_DEVICE float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
TT_DEVICE float maximum(float a, float b) { return fmaxf(a, b); }
TT_DEVICE float round_to_even(float value) { return rintf(value); }
TT_DEVICE float fast_exp2(float power) { return ptx::exp2(power); }
TT_DEVICE float fast_log2(float value) { return __log2f(value); }
TT_DEVICE float fast_reciprocal(float value) { return ptx::reciprocal(value); }
TT_DEVICE float magnitude(float value) { return fabsf(value); }

#else

#if defined(__GFX8__) || defined(__GFX9__)
constexpr int kWaveSize = 64;
#else
constexpr int kWaveSize = 32;
#endif

TT_DEVICE int thread_index() { return __builtin_amdgcn_workitem_id_x(); }
TT_DEVICE int block_threads() { return __builtin_amdgcn_workgroup_size_x(); }
TT_DEVICE u32 block_x() { return __builtin_amdgcn_workgroup_id_x(); }
TT_DEVICE u32 block_y() { return __builtin_amdgcn_workgroup_id_y(); }
TT_DEVICE u32 block_z() { return __builtin_amdgcn_workgroup_id_z(); }
TT_DEVICE u32 grid_x() { return __builtin_amdgcn_grid_size_x() / __builtin_amdgcn_workgroup_size_x(); }
// In a scalar register, which keeps what is derived from it out of the vector ones.
TT_DEVICE int wave_index() { return __builtin_amdgcn_readfirstlane(thread_index() / kWaveSize); }

template <int kBytes>
TT_DEVICE u8* block_memory() {
  TT_SHARED __attribute__((aligned(16))) u8 bytes[kBytes];
  return bytes;
}

TT_DEVICE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
TT_DEVICE u32 shuffle_word(u32 word, int lane) { return __builtin_amdgcn_ds_bpermute(4 * lane, word); }
TT_DEVICE int uniform(int value) { return __builtin_amdgcn_readfirstlane(value); }

template <class T>
TT_DEVICE T atomic_add(T* address, T value) {
  return __hip_atomic_fetch_add(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

TT_DEVICE void fence_device() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }

// The counter runs at 100 MHz on most chips and at 25 MHz on some, so this is fit only for timeouts.
TT_DEVICE u64 wall_nanoseconds() {
#if defined(__GFX11__) || defined(__GFX12__)
  constexpr int kGetRealTime = 0x83;
  return 10 * __builtin_amdgcn_s_sendmsg_rtnl(kGetRealTime);
#else
  return 10 * __builtin_amdgcn_s_memrealtime();
#endif
}

TT_DEVICE void wait_for_previous_kernel() {}
TT_DEVICE void let_next_kernel_start() {}

TT_DEVICE float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
TT_DEVICE float maximum(float a, float b) { return __builtin_fmaxf(a, b); }
TT_DEVICE float round_to_even(float value) { return __builtin_rintf(value); }
TT_DEVICE float fast_exp2(float power) { return __builtin_amdgcn_exp2f(power); }
TT_DEVICE float fast_log2(float value) { return __builtin_amdgcn_logf(value); }
TT_DEVICE float fast_reciprocal(float value) { return __builtin_amdgcn_rcpf(value); }
TT_DEVICE float magnitude(float value) { return __builtin_fabsf(value); }

#endif

TT_DEVICE int lane_index() { return static_cast<u32>(thread_index()) % kWaveSize; }

// Another lane's value of 4 or 8 bytes. Every lane of the wave must call it.
template <class T>
TT_DEVICE T shuffle(T value, int lane) {
  if constexpr (sizeof(T) == 4) {
    return bit_cast<T>(shuffle_word(bit_cast<u32>(value), lane));
  } else {
    const u64 bits = bit_cast<u64>(value);
    const u64 low = shuffle_word(static_cast<u32>(bits), lane);
    const u64 high = shuffle_word(static_cast<u32>(bits >> 32), lane);
    return bit_cast<T>(high << 32 | low);
  }
}

template <class T>
TT_DEVICE T shuffle_xor(T value, int mask) {
  return shuffle(value, lane_index() ^ mask);
}

// Reads a word that the host or another block may be changing.
template <class T>
TT_DEVICE T load_fresh(const T* address) {
  return *static_cast<const volatile T*>(address);
}

}  // namespace tt
