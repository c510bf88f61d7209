#pragma once

#include "kernels/arch/common.h"

// Moves of 1 to 16 aligned bytes between memory and words in registers, one instruction each.
namespace tt {

#if TT_NVIDIA
template <int kCount>
struct alignas(4 * kCount) WordVector {
  u32 words[kCount];
  TT_DEVICE u32& operator[](int index) { return words[index]; }
};
#else
template <class T, int kCount>
using Vector = T __attribute__((ext_vector_type(kCount)));
template <int kCount>
using WordVector = Vector<u32, kCount>;
#endif

TT_DEVICE constexpr int words_in(int bytes) { return (bytes + 3) / 4; }
TT_DEVICE constexpr int lowest_bit(int value) { return value & -value; }

#if !defined(TT_EMULATED)
// The emulator follows accesses, to count bank conflicts.
#define TT_NOTE_ACCESS(address, bytes, is_write)
#endif

template <int kBytes>
TT_DEVICE void load_words(u32* words, const u8* from) {
  TT_NOTE_ACCESS(from, kBytes, false);
  if constexpr (kBytes <= 4) {
    words[0] = *reinterpret_cast<const Choose<kBytes == 4, u32, Choose<kBytes == 2, u16, u8>>*>(from);
  } else {
    WordVector<kBytes / 4> vector = *reinterpret_cast<const WordVector<kBytes / 4>*>(from);
    TT_UNROLL
    for (int i = 0; i < kBytes / 4; ++i) words[i] = vector[i];
  }
}

template <int kBytes>
TT_DEVICE void store_words(u8* to, const u32* words) {
  TT_NOTE_ACCESS(to, kBytes, true);
  if constexpr (kBytes <= 4) {
    *reinterpret_cast<Choose<kBytes == 4, u32, Choose<kBytes == 2, u16, u8>>*>(to) = words[0];
  } else {
    WordVector<kBytes / 4> vector;
    TT_UNROLL
    for (int i = 0; i < kBytes / 4; ++i) vector[i] = words[i];
    *reinterpret_cast<WordVector<kBytes / 4>*>(to) = vector;
  }
}

// Keeps the compiler from working out, ahead of a loop, every address that is derived from this offset.
TT_DEVICE i64 hidden(i64 offset) {
#if TT_NVIDIA && !defined(TT_EMULATED)
  asm volatile("" : "+l"(offset));
#elif !defined(TT_EMULATED)
  asm volatile("" : "+v"(offset));
#endif
  return offset;
}

// Keeps AMD's compiler from putting off the work that gives this value.
template <class T>
TT_DEVICE void compute_now([[maybe_unused]] T& value) {
#if TT_AMD && !defined(TT_EMULATED)
  asm volatile("" : "+v"(value));
#endif
}

#if TT_AMD
// Not const, which would move it to the constant address space and make the loads below flat ones.
static TT_GLOBAL __attribute__((aligned(16), used)) u8 zero_bytes[16];
#endif

// Zeros where not `valid`. AMD has no predicated load, and a branch would cut the K loop into pieces.
template <int kBytes>
TT_DEVICE void load_words_or_zero(u32* words, const u8* from, bool valid) {
#if TT_AMD
  load_words<kBytes>(words, valid ? from : zero_bytes);
#else
  TT_UNROLL
  for (int i = 0; i < words_in(kBytes); ++i) words[i] = 0;
  if (valid) load_words<kBytes>(words, from);
#endif
}

template <int kSize>
TT_DEVICE u32 element_of(const u32* words, int index) {
  if constexpr (kSize == 4) {
    return words[index];
  } else {
    return words[index * kSize / 4] >> (index * kSize % 4 * 8) & ((1U << 8 * kSize) - 1);
  }
}

// Elements are put in rising order: the first of a word clears the rest of it.
template <int kSize>
TT_DEVICE void put_element(u32* words, int index, u32 bits) {
  const int shift = index * kSize % 4 * 8;
  words[index * kSize / 4] = shift == 0 ? bits : words[index * kSize / 4] | bits << shift;
}

// Packs floats as a floating-point type.
template <Type kType, int kCount>
TT_DEVICE void encode_all(u32* words, const float* values) {
  if constexpr (size_of(kType) == 2 && kCount % 2 == 0) {
    TT_UNROLL
    for (int i = 0; i < kCount / 2; ++i) words[i] = encode_pair(kType, values[2 * i], values[2 * i + 1]);
#if TT_AMD
  } else if constexpr (is_fp8(kType)) {
    // Only chips that multiply E4M3 get here, with their own kind of it and with values in its range.
    static_assert(fp8_format(kType).mantissa_bits == 3 && kCount % 4 == 0);
    TT_UNROLL
    for (int i = 0; i < kCount; i += 4) {
      const int low = __builtin_amdgcn_cvt_pk_fp8_f32(values[i], values[i + 1], 0, false);
      words[i / 4] = __builtin_amdgcn_cvt_pk_fp8_f32(values[i + 2], values[i + 3], low, true);
    }
#endif
  } else {
    TT_UNROLL
    for (int i = 0; i < kCount; ++i) put_element<size_of(kType)>(words, i, encode(kType, values[i]));
  }
}

#if defined(__gfx942__)
constexpr Type kOwnE4m3 = Type::e4m3fnuz;
#elif defined(__gfx950__)
constexpr Type kOwnE4m3 = Type::e4m3;
#endif

// Converts to a type that holds every value exactly.
template <Type kFrom, Type kTo, int kCount>
TT_DEVICE void widen(u32* to, const u32* from) {
  if constexpr (kFrom == kTo) {
    TT_UNROLL
    for (int i = 0; i < words_in(kCount * size_of(kTo)); ++i) to[i] = from[i];
#if TT_NVIDIA && __CUDA_ARCH__ >= 890
  } else if constexpr (kFrom == Type::e4m3 && kTo == Type::f16 && kCount % 2 == 0) {
    TT_UNROLL
    for (int i = 0; i < kCount / 2; ++i) to[i] = ptx::e4m3x2_to_f16x2(element_of<2>(from, i));
  } else if constexpr (kFrom == Type::e4m3 && kTo == Type::bf16 && kCount % 2 == 0) {
    TT_UNROLL
    for (int i = 0; i < kCount / 2; ++i) {
      const u32 halves = ptx::e4m3x2_to_f16x2(element_of<2>(from, i));
      to[i] = encode_pair(kTo, f16_to_float(halves), f16_to_float(halves >> 16));
    }
#elif defined(__gfx942__) || defined(__gfx950__)
  } else if constexpr (kFrom == kOwnE4m3 && kTo == Type::bf16 && kCount % 4 == 0) {
    TT_UNROLL
    for (int i = 0; i < kCount / 2; ++i) {
      const auto pair = i % 2 == 0 ? __builtin_amdgcn_cvt_pk_f32_fp8(from[i / 2], false)
                                   : __builtin_amdgcn_cvt_pk_f32_fp8(from[i / 2], true);
      const auto words = bit_cast<Array<u32, 2>>(pair);
      to[i] = __builtin_amdgcn_perm(words[1], words[0], 0x07060302);
    }
#endif
  } else {
    TT_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const u32 bits = element_of<size_of(kFrom)>(from, i);
      const u32 wide = kTo == Type::i32                          ? static_cast<u32>(static_cast<i8>(bits))
                       : kTo == Type::bf16                       ? bit_cast<u32>(decode(kFrom, bits)) >> 16
                       : kTo == Type::f16 && kFrom == Type::e5m2 ? bits << 8
                                                                 : encode(kTo, decode(kFrom, bits));
      put_element<size_of(kTo)>(to, i, wide);
    }
  }
}

// Called after loads that are used much later, and again before that use. AMD's scheduler moves nothing
// across it, and would otherwise bring the two together to save registers.
TT_DEVICE void keep_loads_early() {
#if TT_AMD && !defined(TT_EMULATED)
  __builtin_amdgcn_sched_barrier(0);
#endif
}

// Copies from global to shared memory that pass no register, and complete in groups.
#if TT_NVIDIA && __CUDA_ARCH__ >= 800
constexpr bool kHasAsyncCopy = true;

template <int kBytes>
TT_DEVICE void copy_async_or_zero(u8* to, const u8* from, bool valid) {
  ptx::cp_async<kBytes>(to, from, valid);
}
TT_DEVICE void close_copy_group() { ptx::cp_async_commit_group(); }
template <int kStillOpen>
TT_DEVICE void wait_for_copy_groups() {
  ptx::cp_async_wait_group<kStillOpen>();
}
#else
constexpr bool kHasAsyncCopy = false;

template <int kBytes>
TT_DEVICE void copy_async_or_zero(u8* to, const u8* from, bool valid);
TT_DEVICE void close_copy_group() {}
template <int kStillOpen>
TT_DEVICE void wait_for_copy_groups() {}
#endif

// True in the last of `parts` blocks to arrive, which then sees what the others wrote before they did.
// It leaves the counter zero. `flag` is a word of shared memory that no copy is still bound for.
TT_DEVICE bool arrives_last(int* counter, int parts, int* flag) {
  fence_device();
  barrier();
  if (thread_index() == 0) {
    *flag = atomic_add(counter, 1) == parts - 1;
    if (*flag) *counter = 0;
  }
  barrier();
  if (!*flag) return false;
  fence_device();
  return true;
}

}  // namespace tt
