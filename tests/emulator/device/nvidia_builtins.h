// CUDA's builtins, and the functions of kernels/arch/ptx.h.

#define threadIdx (emulator::machine->thread)
#define blockDim (emulator::machine->block_size)
#define blockIdx (emulator::machine->block)
#define gridDim (emulator::machine->grid)
#define atomicAdd emulator::fetch_add
#define fmaf __builtin_fmaf
#define fmaxf __builtin_fmaxf
#define fabsf __builtin_fabsf
#define rintf __builtin_rintf
#define __log2f __builtin_log2f

inline void __syncthreads() { emulator::ask({emulator::Action::barrier}); }
inline unsigned __shfl_sync(unsigned, unsigned word, int lane) { return emulator::shuffle(word, lane); }
inline void __threadfence() {}

namespace tt::ptx {

using emulator::Action;

inline unsigned char* dynamic_shared() { return emulator::machine->dynamic_shared; }
inline unsigned long long global_timer() { return emulator::ticks(); }
inline void wait_for_previous_grid() {}
inline void launch_dependent_grids() {}
inline float tanh(float value) { return __builtin_tanhf(value); }
inline float reciprocal(float value) { return 1 / value; }
inline float exp2(float power) { return __builtin_exp2f(power); }

template <class Format>
unsigned encode_pair(float low, float high) {
  return small_float::encode<Format>(low) | small_float::encode<Format>(high) << 16;
}

inline float f16_to_f32(unsigned short bits) { return small_float::decode<small_float::F16>(bits); }
inline unsigned short f32_to_f16(float value) { return small_float::encode<small_float::F16>(value); }
inline unsigned f32_to_f16x2(float low, float high) { return encode_pair<small_float::F16>(low, high); }
inline unsigned f32_to_bf16x2(float low, float high) { return encode_pair<small_float::Bf16>(low, high); }
inline unsigned e4m3x2_to_f16x2(unsigned short pair) {
  using small_float::E4m3;
  return f32_to_f16x2(small_float::decode<E4m3>(pair & 0xff), small_float::decode<E4m3>(pair >> 8));
}

template <int kBytes>
void cp_async(unsigned char* to, const unsigned char* from, bool valid) {
  emulator::ask({Action::copy_async, to, valid ? from : nullptr, nullptr, kBytes});
}
inline void cp_async_commit_group() { emulator::ask({Action::close_copy_group}); }
template <int kStillOpen>
void cp_async_wait_group() {
  emulator::ask({Action::wait_for_copy_groups, nullptr, nullptr, nullptr, kStillOpen});
}

template <bool kTransposes>
void ldmatrix_x4(unsigned* to, const unsigned char* line) {
  emulator::ask({kTransposes ? Action::load_matrices_transposed : Action::load_matrices, to, line});
}

#define EMULATED_MMA(name, depth, a_type, b_type)                                                          \
  template <class Sum>                                                                                     \
  void name(Sum* upper, Sum* lower, const unsigned* a, const unsigned* b) {                                \
    Sum sums[] = {upper[0], upper[1], lower[0], lower[1]};                                                 \
    emulator::ask(                                                                                         \
        {Action::multiply,                                                                                 \
         sums,                                                                                             \
         a,                                                                                                \
         b,                                                                                                \
         0,                                                                                                \
         {emulator::Unit::mma_sync, 16, 8, depth, emulator::Element::a_type, emulator::Element::b_type}}); \
    for (int i = 0; i < 2; ++i) upper[i] = sums[i], lower[i] = sums[2 + i];                                \
  }
EMULATED_MMA(mma_f16, 16, f16, f16)
EMULATED_MMA(mma_bf16, 16, bf16, bf16)
EMULATED_MMA(mma_s8, 32, i8, i8)
EMULATED_MMA(mma_e4m3_e4m3, 32, e4m3, e4m3)
EMULATED_MMA(mma_e4m3_e5m2, 32, e4m3, e5m2)
EMULATED_MMA(mma_e5m2_e4m3, 32, e5m2, e4m3)
EMULATED_MMA(mma_e5m2_e5m2, 32, e5m2, e5m2)

}  // namespace tt::ptx
