// Goes before a user's source. hiprtc and NVRTC have no C or C++ headers, so this has what kernels usually
// take from those, and on NVIDIA it has HIP's names for what CUDA calls otherwise.

#define TILETUNE 1

#if defined(__CUDACC_RTC__)
#if TILETUNE_F16
#include <cuda_fp16.h>
#endif
#if TILETUNE_BF16
#include <cuda_bf16.h>
using hip_bfloat16 = __nv_bfloat16;
using __hip_bfloat16 = __nv_bfloat16;
using __hip_bfloat162 = __nv_bfloat162;
#endif
#define __HIP_PLATFORM_NVIDIA__ 1
#define __shfl(...) __shfl_sync(~0U, __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(~0U, __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(~0U, __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(~0U, __VA_ARGS__)
#define __ballot(predicate) __ballot_sync(~0U, predicate)
#define __any(predicate) __any_sync(~0U, predicate)
#define __all(predicate) __all_sync(~0U, predicate)
#define TILETUNE_INFINITY __int_as_float(0x7f800000)
#define TILETUNE_NAN __int_as_float(0x7fc00000)
#else
#ifndef __HIP_PLATFORM_AMD__
#define __HIP_PLATFORM_AMD__ 1
#endif
#ifndef assert
#define assert(condition) ((condition) ? (void)0 : __builtin_trap())
#endif
#define TILETUNE_INFINITY __builtin_inff()
#define TILETUNE_NAN __builtin_nanf("")
#endif

#ifndef INFINITY
#define INFINITY TILETUNE_INFINITY
#endif
#ifndef NAN
#define NAN TILETUNE_NAN
#endif
#ifndef FLT_MAX
#define FLT_MAX 0x1.fffffep127F
#define FLT_MIN 0x1p-126F
#define FLT_EPSILON 0x1p-23F
#endif
#ifndef INT_MAX
#define INT_MAX 0x7fffffff
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffU
#endif

// These agree with the ones that hiprtc and CUDA's headers define.
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;

namespace std {
#if TILETUNE_CMATH
using ::abs, ::fabs, ::fmin, ::fmax, ::fma, ::floor, ::ceil, ::round, ::isnan, ::isinf, ::isfinite;
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t, ::size_t;
using ::sqrt, ::pow, ::exp, ::exp2, ::log, ::log2, ::sin, ::cos, ::tanh, ::erf;
#endif
}  // namespace std

// A launch passes bytes, so the description's arguments are compared with the kernel's as it compiles.
namespace tiletune_signature {

// 0 for a pointer, and else the size, which is negative for a float or a double.
template <class Type>
constexpr int kKind = sizeof(Type);
template <class Type>
constexpr int kKind<Type*> = 0;
template <>
constexpr int kKind<float> = -4;
template <>
constexpr int kKind<double> = -8;

template <class... Types>
struct Parameters {
  static constexpr int kCount = sizeof...(Types);
  static constexpr int kKinds[kCount + 1] = {kKind<Types>..., 0};
};

template <class... Types>
Parameters<Types...> parameters_of(void (*kernel)(Types...));

}  // namespace tiletune_signature
