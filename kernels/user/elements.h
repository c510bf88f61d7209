#pragma once

#include "kernels/verify/compare.h"
#include "kernels/verify/fill.h"

// Fills and checks the buffers of a user's kernel. It is compiled both for the host and for devices.
namespace elements {

using verify::Index;
using Code = unsigned long long;  // An element's bits.

enum class Kind { narrow_float, f64, signed_integer, unsigned_integer };

struct Format {
  Kind kind;
  int bytes;
  verify::Element narrow;  // Which float of up to 32 bits.
};

TILETUNE_ANYWHERE bool is_float(const Format& format) {
  return format.kind == Kind::narrow_float || format.kind == Kind::f64;
}

union DoubleWord {
  Code bits;
  double value;
};

TILETUNE_ANYWHERE Code load(const void* data, int bytes, Index index) {
  if (bytes == 1) return static_cast<const unsigned char*>(data)[index];
  if (bytes == 2) return static_cast<const unsigned short*>(data)[index];
  if (bytes == 4) return static_cast<const unsigned*>(data)[index];
  return static_cast<const Code*>(data)[index];
}

TILETUNE_ANYWHERE void store(void* data, int bytes, Index index, Code code) {
  if (bytes == 1) static_cast<unsigned char*>(data)[index] = static_cast<unsigned char>(code);
  if (bytes == 2) static_cast<unsigned short*>(data)[index] = static_cast<unsigned short>(code);
  if (bytes == 4) static_cast<unsigned*>(data)[index] = static_cast<unsigned>(code);
  if (bytes == 8) static_cast<Code*>(data)[index] = code;
}

TILETUNE_ANYWHERE double decode(const Format& format, Code code) {
  const int unused_bits = 64 - 8 * format.bytes;
  if (format.kind == Kind::narrow_float) return verify::decode(format.narrow, static_cast<unsigned>(code));
  if (format.kind == Kind::unsigned_integer) return static_cast<double>(code);
  if (format.kind == Kind::signed_integer)
    return static_cast<double>(static_cast<Index>(code << unused_bits) >> unused_bits);
  DoubleWord word;
  word.bits = code;
  return word.value;
}

TILETUNE_ANYWHERE Code encode_integer(const Format& format, Code value) {
  return value & (~Code{0} >> (64 - 8 * format.bytes));
}

TILETUNE_ANYWHERE Code encode_float(const Format& format, double value) {
  if (format.kind == Kind::narrow_float) return verify::encode(format.narrow, static_cast<float>(value));
  DoubleWord word;
  word.value = value;
  return word.bits;
}

// A buffer's contents as a function of the position, so that they can be checked and restored without a copy.
struct Pattern {
  Code seed;
  // A float is uniform from `low` to `low + span`. With a span of 24 bits the product below is exact, so
  // every kernel gets the same bits, whether or not it fuses the addition.
  double low;
  float span;
  // An integer is first + step * position + a random number below `choices`.
  Index first, step, choices;
};

TILETUNE_ANYWHERE Code code_at(const Format& format, const Pattern& pattern, Index position) {
  const Code bits = verify::random_bits(pattern.seed, position);
  if (!is_float(format))
    return encode_integer(format, pattern.first + pattern.step * position + bits % pattern.choices);
  const double draw = static_cast<int>(bits >> 40) * 0x1p-24;
  return encode_float(format, pattern.low + pattern.span * draw);
}

struct FillParams {
  void* data;
  Format format;
  Index count;
  int copies;
  Index copy_stride;  // In elements.
  Pattern pattern;
};

// Elements first, first + step and so on, of every copy.
TILETUNE_ANYWHERE void fill(const FillParams& params, Index first, Index step) {
  for (Index index = first; index < params.count; index += step) {
    const Code code = code_at(params.format, params.pattern, index);
    for (int copy = 0; copy < params.copies; ++copy)
      store(params.data, params.format.bytes, copy * params.copy_stride + index, code);
  }
}

struct CheckParams {
  const void* data;
  Format format;
  Index count;
  const void* expected;  // If it is null, the pattern is expected.
  Pattern pattern;
  double relative, absolute;
  verify::Findings* findings;  // One per block.
};

TILETUNE_ANYWHERE bool is_finite(double value) { return verify::magnitude(value) <= 0x1.fffffffffffffp1023; }

// Elements first, first + step and so on.
TILETUNE_ANYWHERE verify::Findings check(const CheckParams& params, Index first, Index step) {
  const Format& format = params.format;
  verify::Findings findings = {};
  for (Index index = first; index < params.count; index += step) {
    const Code code = load(params.data, format.bytes, index);
    const Code right = params.expected != nullptr ? load(params.expected, format.bytes, index)
                                                  : code_at(format, params.pattern, index);
    const double got = decode(format, code);
    const double expected = decode(format, right);
    const double error = verify::magnitude(got - expected);
    const double allowed =
        is_finite(expected) ? params.absolute + params.relative * verify::magnitude(expected) : 0;
    if (is_finite(expected)) findings.reference_squares += expected * expected;
    if (is_finite(error)) findings.error_squares += error * error;
    // Doubles cannot tell all 64-bit integers apart. NaN is never right, even where the reference has it.
    const bool is_equal = is_float(format) ? got == expected : code == right;
    if (!is_equal && !(allowed > 0 && error <= allowed))
      verify::note_bad(findings, index, got, expected, allowed);
  }
  return findings;
}

}  // namespace elements
