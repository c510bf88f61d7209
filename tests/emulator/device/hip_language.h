// A part of the HIP language, which hiprtc gives every source. Only users' sources need it.

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ TT_SHARED
#define threadIdx emulator::thread_in_block()
#define blockIdx emulator::machine->block
#define blockDim emulator::machine->block_size
#define gridDim emulator::machine->grid

using size_t = unsigned long;
constexpr int warpSize = EMULATED_WAVE;

namespace emulator {

inline Index3 thread_in_block() {
  const unsigned thread = machine->thread.x;
  const Index3 size = machine->block_size;
  return {thread % size.x, thread / size.x % size.y, thread / size.x / size.y};
}

// What an `extern __shared__` array is set to.
struct DynamicShared {
  template <class T>
  operator T*() const {
    return reinterpret_cast<T*>(machine->dynamic_shared);
  }
};

template <class Format>
struct Float16 {
  unsigned short bits;

  Float16() = default;
  explicit Float16(float value) : bits(small_float::encode<Format>(value)) {}
  operator float() const { return small_float::decode<Format>(bits); }
};

template <class... Types>
void call(void (*kernel)(Types...), const void* const* arguments) {
  // A braced list is evaluated in order.
  struct Call {
    Call(void (*function)(Types...), Types... values) { function(values...); }
  };
  const Call made{kernel, *static_cast<const Types*>(*arguments++)...};
}

template <auto kKernel>
constexpr Module users_module_of(int wave_size) {
  const auto run_lane = [](Machine* running, const void* arguments) {
    machine = running;
    call(kKernel, static_cast<const void* const*>(arguments));
  };
  return {run_lane, 0, wave_size, __start_tt_shared, __stop_tt_shared};
}

}  // namespace emulator

using __half = emulator::Float16<small_float::F16>;
using hip_bfloat16 = emulator::Float16<small_float::Bf16>;

inline void __syncthreads() { emulator::ask({emulator::Action::barrier}); }

template <class T>
T __shfl_xor(T value, int mask) {
  const int lane = static_cast<int>(emulator::machine->thread.x) ^ mask;
  return __builtin_bit_cast(T, emulator::shuffle(__builtin_bit_cast(unsigned, value), lane));
}

template <class T>
T atomicAdd(T* address, T value) {
  return emulator::fetch_add(address, value);
}

inline float rsqrtf(float value) { return 1 / __builtin_sqrtf(value); }
