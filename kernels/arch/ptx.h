#pragma once

#include "kernels/arch/base.h"

// The PTX of the portable kernels, one instruction to a function.
#if TT_NVIDIA && !defined(TT_EMULATED)
namespace tt::ptx {

TT_DEVICE u8* dynamic_shared() {
  extern __shared__ __align__(1024) u8 tt_dynamic_shared[];
  return tt_dynamic_shared;
}

TT_DEVICE u64 global_timer() {
  u64 nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

TT_DEVICE void wait_for_previous_grid() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
TT_DEVICE void launch_dependent_grids() { asm volatile("griddepcontrol.launch_dependents;"); }

TT_DEVICE float f16_to_f32(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

TT_DEVICE u16 f32_to_f16(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

TT_DEVICE u32 f32_to_f16x2(float low, float high) {
  u32 bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

TT_DEVICE u32 f32_to_bf16x2(float low, float high) {
  u32 bits;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

TT_DEVICE float tanh(float value) {
  float result;
  asm("tanh.approx.f32 %0, %1;" : "=f"(result) : "f"(value));
  return result;
}

TT_DEVICE float reciprocal(float value) {
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
  return result;
}

TT_DEVICE float exp2(float power) {
  float value;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(value) : "f"(power));
  return value;
}

TT_DEVICE u32 e4m3x2_to_f16x2(u16 pair) {
  u32 bits;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(bits) : "h"(pair));
  return bits;
}

TT_DEVICE u32 shared_offset(const u8* pointer) { return static_cast<u32>(__cvta_generic_to_shared(pointer)); }

// Only whole 16 bytes can bypass L1.
template <int kBytes>
TT_DEVICE void cp_async(u8* to, const u8* from, bool valid) {
  const u32 offset = shared_offset(to);
  const int ignored = !valid;
  if constexpr (kBytes == 16) {
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %2, 0; cp.async.cg.shared.global.L2::128B [%0], [%1], 16, p; }" ::"r"(
            offset),
        "l"(from), "r"(ignored));
  } else {
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %2, 0; cp.async.ca.shared.global [%0], [%1], %3, p; }" ::"r"(offset),
        "l"(from), "r"(ignored), "n"(kBytes));
  }
}

TT_DEVICE void cp_async_commit_group() { asm volatile("cp.async.commit_group;"); }

template <int kStillOpen>
TT_DEVICE void cp_async_wait_group() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kStillOpen) : "memory");
}

template <bool kTransposes>
TT_DEVICE void ldmatrix_x4(u32* to, const u8* line) {
  if constexpr (kTransposes) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(shared_offset(line)));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(shared_offset(line)));
  }
}

#define TT_MMA_SYNC(name, Sum, constraint, form)                                                             \
  TT_DEVICE void name(Sum* upper, Sum* lower, const u32* a, const u32* b) {                                  \
    asm volatile("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : constraint(upper[0]), constraint(upper[1]), constraint(lower[0]), constraint(lower[1])    \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));                        \
  }
TT_MMA_SYNC(mma_f16, float, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
TT_MMA_SYNC(mma_bf16, float, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")
TT_MMA_SYNC(mma_s8, i32, "+r", "m16n8k32.row.col.s32.s8.s8.s32")
TT_MMA_SYNC(mma_e4m3_e4m3, float, "+f", "m16n8k32.row.col.f32.e4m3.e4m3.f32")
TT_MMA_SYNC(mma_e4m3_e5m2, float, "+f", "m16n8k32.row.col.f32.e4m3.e5m2.f32")
TT_MMA_SYNC(mma_e5m2_e4m3, float, "+f", "m16n8k32.row.col.f32.e5m2.e4m3.f32")
TT_MMA_SYNC(mma_e5m2_e5m2, float, "+f", "m16n8k32.row.col.f32.e5m2.e5m2.f32")
#undef TT_MMA_SYNC

}  // namespace tt::ptx
#endif
