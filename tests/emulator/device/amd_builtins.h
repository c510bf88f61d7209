// clang's AMDGPU builtins. Each arch gets only the matrix instructions that it has.

inline unsigned __builtin_amdgcn_workitem_id_x() { return emulator::machine->thread.x; }
inline unsigned __builtin_amdgcn_workgroup_size_x() { return emulator::machine->block_size.x; }
inline unsigned __builtin_amdgcn_workgroup_id_x() { return emulator::machine->block.x; }
inline unsigned __builtin_amdgcn_workgroup_id_y() { return emulator::machine->block.y; }
inline unsigned __builtin_amdgcn_workgroup_id_z() { return emulator::machine->block.z; }
inline unsigned __builtin_amdgcn_grid_size_x() {
  return emulator::machine->grid.x * emulator::machine->block_size.x;
}
inline int __builtin_amdgcn_readfirstlane(int uniform) { return uniform; }
inline int __builtin_amdgcn_readlane(int word, int lane) { return emulator::shuffle(word, lane); }
inline void __builtin_amdgcn_fence(int, const char*) {
  emulator::ask({emulator::Action::wait_for_shared_writes});
}
inline void __builtin_amdgcn_s_barrier() { emulator::ask({emulator::Action::barrier}); }
inline int __builtin_amdgcn_ds_bpermute(int byte, int word) { return emulator::shuffle(word, byte / 4); }
inline unsigned long long __builtin_amdgcn_s_memrealtime() { return emulator::ticks(); }
inline unsigned long long __builtin_amdgcn_s_sendmsg_rtnl(int) { return emulator::ticks(); }
inline float __builtin_amdgcn_exp2f(float power) { return __builtin_exp2f(power); }
inline float __builtin_amdgcn_rcpf(float value) { return 1 / value; }
inline float __builtin_amdgcn_logf(float value) { return __builtin_log2f(value); }

#if defined(__gfx942__)
using OwnE4m3 = small_float::E4m3Fnuz;
#else
using OwnE4m3 = small_float::E4m3;
#endif

inline int __builtin_amdgcn_cvt_pk_fp8_f32(float first, float second, unsigned kept, bool upper) {
  const unsigned pair = small_float::encode<OwnE4m3>(first) | small_float::encode<OwnE4m3>(second) << 8;
  return upper ? (kept & 0xffff) | pair << 16 : (kept & 0xffff0000) | pair;
}

inline auto __builtin_amdgcn_cvt_pk_f32_fp8(unsigned word, bool upper) {
  using Pair = float __attribute__((ext_vector_type(2)));
  const unsigned pair = upper ? word >> 16 : word;
  return Pair{small_float::decode<OwnE4m3>(pair & 0xff), small_float::decode<OwnE4m3>(pair >> 8 & 0xff)};
}

#define __hip_atomic_fetch_add(address, value, order, scope) emulator::fetch_add(address, value)

#if defined(__gfx90a__)
constexpr bool kFlushesF16Subnormals = true;
#else
constexpr bool kFlushesF16Subnormals = false;
#endif

#define EMULATED_OP(unit, size, depth, a, b) \
  {emulator::Unit::unit, size, size, depth, emulator::Element::a, emulator::Element::b, kFlushesF16Subnormals}

#if defined(__GFX9__)

#define EMULATED_MFMA(name, size, depth, a_type, b_type)                                   \
  template <class A, class Sums>                                                           \
  Sums __builtin_amdgcn_mfma_##name(A a, A b, Sums sums, int, int, int) {                  \
    return emulator::multiply(EMULATED_OP(mfma, size, depth, a_type, b_type), a, b, sums); \
  }
#define EMULATED_MFMA_FP8(shape, size, depth, fp8, bf8)       \
  EMULATED_MFMA(f32_##shape##_fp8_fp8, size, depth, fp8, fp8) \
  EMULATED_MFMA(f32_##shape##_fp8_bf8, size, depth, fp8, bf8) \
  EMULATED_MFMA(f32_##shape##_bf8_fp8, size, depth, bf8, fp8) \
  EMULATED_MFMA(f32_##shape##_bf8_bf8, size, depth, bf8, bf8)

EMULATED_MFMA(f32_16x16x4f32, 16, 4, f32, f32)
EMULATED_MFMA(f32_32x32x2f32, 32, 2, f32, f32)
EMULATED_MFMA(f32_16x16x16f16, 16, 16, f16, f16)
EMULATED_MFMA(f32_32x32x8f16, 32, 8, f16, f16)
EMULATED_MFMA(f32_16x16x16bf16_1k, 16, 16, bf16, bf16)
EMULATED_MFMA(f32_32x32x8bf16_1k, 32, 8, bf16, bf16)

#if defined(__gfx90a__)
EMULATED_MFMA(i32_16x16x16i8, 16, 16, i8, i8)
EMULATED_MFMA(i32_32x32x8i8, 32, 8, i8, i8)
#else
EMULATED_MFMA(i32_16x16x32_i8, 16, 32, i8, i8)
EMULATED_MFMA(i32_32x32x16_i8, 32, 16, i8, i8)
#endif

#if defined(__gfx942__)
EMULATED_MFMA_FP8(16x16x32, 16, 32, e4m3fnuz, e5m2fnuz)
EMULATED_MFMA_FP8(32x32x16, 32, 16, e4m3fnuz, e5m2fnuz)
#elif defined(__gfx950__)
EMULATED_MFMA_FP8(16x16x32, 16, 32, e4m3, e5m2)
EMULATED_MFMA_FP8(32x32x16, 32, 16, e4m3, e5m2)
EMULATED_MFMA(f32_16x16x32_f16, 16, 32, f16, f16)
EMULATED_MFMA(f32_32x32x16_f16, 32, 16, f16, f16)
EMULATED_MFMA(f32_16x16x32_bf16, 16, 32, bf16, bf16)
EMULATED_MFMA(f32_32x32x16_bf16, 32, 16, bf16, bf16)
EMULATED_MFMA(i32_16x16x64_i8, 16, 64, i8, i8)
EMULATED_MFMA(i32_32x32x32_i8, 32, 32, i8, i8)

#define EMULATED_MFMA_F8F6F4(shape, size, depth)                                                         \
  template <class A, class Sums>                                                                         \
  Sums __builtin_amdgcn_mfma_scale_f32_##shape##_f8f6f4(A a, A b, Sums sums, int a_format, int b_format, \
                                                        ...) {                                           \
    constexpr emulator::Element kFormats[] = {emulator::Element::e4m3, emulator::Element::e5m2};         \
    return emulator::multiply(                                                                           \
        {emulator::Unit::mfma, size, size, depth, kFormats[a_format], kFormats[b_format]}, a, b, sums);  \
  }
EMULATED_MFMA_F8F6F4(16x16x128, 16, 128)
EMULATED_MFMA_F8F6F4(32x32x64, 32, 64)
#endif

#else

#define EMULATED_WMMA(name, unit, a_type, b_type)                                     \
  template <class A, class Sums>                                                      \
  Sums __builtin_amdgcn_wmma_f32_16x16x16_##name(A a, A b, Sums sums) {               \
    return emulator::multiply(EMULATED_OP(unit, 16, 16, a_type, b_type), a, b, sums); \
  }
#define EMULATED_WMMA_I8(name, unit)                                                                \
  template <class A, class Sums>                                                                    \
  Sums __builtin_amdgcn_wmma_i32_16x16x16_##name(bool a_signed, A a, bool b_signed, A b, Sums sums, \
                                                 bool clamps) {                                     \
    if (!a_signed || !b_signed || clamps) __builtin_trap();                                         \
    return emulator::multiply(EMULATED_OP(unit, 16, 16, i8, i8), a, b, sums);                       \
  }

#if defined(__GFX11__)
EMULATED_WMMA(f16_w32, wmma_rdna3, f16, f16)
EMULATED_WMMA(bf16_w32, wmma_rdna3, bf16, bf16)
EMULATED_WMMA_I8(iu8_w32, wmma_rdna3)
#elif defined(__GFX12__)
EMULATED_WMMA(f16_w32_gfx12, wmma_rdna4, f16, f16)
EMULATED_WMMA(bf16_w32_gfx12, wmma_rdna4, bf16, bf16)
EMULATED_WMMA(fp8_fp8_w32_gfx12, wmma_rdna4, e4m3, e4m3)
EMULATED_WMMA(fp8_bf8_w32_gfx12, wmma_rdna4, e4m3, e5m2)
EMULATED_WMMA(bf8_fp8_w32_gfx12, wmma_rdna4, e5m2, e4m3)
EMULATED_WMMA(bf8_bf8_w32_gfx12, wmma_rdna4, e5m2, e5m2)
EMULATED_WMMA_I8(iu8_w32_gfx12, wmma_rdna4)
#endif

#endif
