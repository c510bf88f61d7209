#pragma once

// What NVRTC predeclares, so that clang-tidy reads device source without a CUDA toolkit.

#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __grid_constant__ __attribute__((grid_constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))

// As NVRTC's --device-as-default-execution-space does.
#pragma clang force_cuda_host_device begin

struct uint2 {
  unsigned x, y;
};
struct uint3 {
  unsigned x, y, z;
};
struct uint4 {
  unsigned x, y, z, w;
};
struct float2 {
  float x, y;
};
struct float4 {
  float x, y, z, w;
};
extern const __device__ uint3 threadIdx, blockIdx, blockDim, gridDim;

template <class T>
T __shfl_sync(unsigned lanes, T value, int lane);
template <class T>
T __shfl_xor_sync(unsigned lanes, T value, int flipped);
template <class T>
T __shfl_up_sync(unsigned lanes, T value, int distance);
unsigned __reduce_add_sync(unsigned lanes, unsigned value);
unsigned __ballot_sync(unsigned lanes, int predicate);
int __ffs(int bits);
int __any_sync(unsigned lanes, int predicate);
void __syncwarp();
void __threadfence();
template <class T>
T atomicAdd(T* address, T value);
unsigned atomicInc(unsigned* address, unsigned last);

unsigned __byte_perm(unsigned low, unsigned high, unsigned selector);
unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift);
unsigned long __cvta_generic_to_shared(const void* pointer);
void* __cvta_shared_to_generic(unsigned long address);
void* memcpy(void* to, const void* from, unsigned long bytes);

int __float2int_rn(float);
float __fdividef(float, float);
float __log2f(float);
float fabsf(float);
float fmaf(float, float, float);
float fmaxf(float, float);
float rintf(float);
