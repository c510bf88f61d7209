#pragma once

#include "kernels/gemm_gemm/portable/shape.h"

namespace tt {

// Rounds to nearest even, and saturates. Not every chip converts to every 8-bit float, and those that do
// differ in what overflows.
TT_DEVICE u32 to_fp8(Type type, float value) {
  const Fp8Format format = fp8_format(type);
  const float largest = format.mantissa_bits == 2 ? 57344 : (is_fnuz(type) ? 240 : 448);
  const float size = smaller(magnitude(value), largest);
  // Adding this power of two rounds away the bits that the type has no room for.
  const int exponent = larger(static_cast<int>(bit_cast<u32>(size) >> 23 & 0xff) - 127, 1 - format.bias);
  const float shift = power_of_two(exponent + 23 - format.mantissa_bits);
  const u32 units = bit_cast<u32>(size + shift) - bit_cast<u32>(shift);
  const u32 code = units + ((exponent - 1 + format.bias) << format.mantissa_bits);
  if (value != value) return is_fnuz(type) ? 0x80 : 0x7f;
  return is_fnuz(type) && code == 0 ? 0 : code | (bit_cast<u32>(value) >> 24 & 0x80);
}

// Values rounded to the inputs' type, and packed in the type that the second product multiplies.
template <int kCount>
TT_DEVICE void encode_intermediate(u32* words, const float* values) {
  u32 rounded[words_in(kCount * size_of(kInType))];
  if constexpr (is_fp8(kInType)) {
    TT_UNROLL
    for (int i = 0; i < kCount; ++i) put_element<1>(rounded, i, to_fp8(kInType, values[i]));
  } else {
    encode_all<kInType, kCount>(rounded, values);
  }
  widen<kInType, Intermediate::kType, kCount>(words, rounded);
}

// Columns from `columns` on are zero, even in a row where A is infinite.
TT_DEVICE void store_intermediate(const First::Sums& sums, float scale, int columns, u8* tile) {
  First::for_each_run(sums, [&](Place lane, Place step, auto run) {
    constexpr int kRun = sizeof(run) / sizeof(float);
    TT_UNROLL
    for (int e = 0; e < kRun; ++e) run[e] = step.element + e < columns - lane.element ? run[e] * scale : 0;
    u32 words[words_in(kRun * Intermediate::kSize)];
    encode_intermediate<kRun>(words, run.items);
    if constexpr (Intermediate::kAlongDepth) {
      Intermediate::store<kRun>(tile, lane, step, words);
    } else {
      TT_UNROLL
      for (int e = 0; e < kRun; ++e)
        Intermediate::store<1>(tile, {lane.element, lane.line}, {step.element + e, step.line}, &words[e]);
    }
  });
}

}  // namespace tt
