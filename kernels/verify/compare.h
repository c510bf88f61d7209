#pragma once

#include "kernels/verify/tensor.h"

namespace verify {

// Outputs and scratch memory hold this before a launch. It is NaN in every float type of the outputs.
constexpr unsigned char kPoison = 0xff;

struct Tolerance {
  double relative;  // The most that rounding to the output type costs, over the value.
  double quantum;   // The same where it is absolute: among subnormals, and for integers.
  double noise;     // The root mean square that the arithmetic before that rounding may be off by.
};

// How far above its root mean square the noise of one element may lie.
constexpr double kNoisePeak = 10;
// Rounding errors average 0.42 of their bound.
constexpr double kUsualRounding = 0.55;

// Above every finite f32.
constexpr double kFinite = 1e39;

struct Findings {
  double error_squares;
  double reference_squares;
  double allowed_squares;
  double largest_error;
  Index compared;
  Index bad;
  // Of the first bad element.
  Index position;
  double got, expected, allowed;
};

TILETUNE_ANYWHERE void merge(Findings& into, const Findings& from) {
  into.error_squares += from.error_squares;
  into.reference_squares += from.reference_squares;
  into.allowed_squares += from.allowed_squares;
  if (from.largest_error > into.largest_error) into.largest_error = from.largest_error;
  into.compared += from.compared;
  if (from.bad != 0 && (into.bad == 0 || from.position < into.position)) {
    into.position = from.position;
    into.got = from.got;
    into.expected = from.expected;
    into.allowed = from.allowed;
  }
  into.bad += from.bad;
}

// What a line without a reference must hold.
constexpr int kFiniteLine = -1;
constexpr int kUnwrittenLine = -2;  // The scan for stray writes checks it.
constexpr int kUnjudgedLine = -3;

struct CompareParams {
  Tensor output;
  Index first_line, lines;
  const unsigned* reference;  // Dense lines of f32, or of i32 for an i32 output.
  const int* reference_line;  // Optional, per line: its line of the reference, or one of the above.
  const float* line_noise;    // Optional, per reference line: a factor on the tolerance's noise.
  int is_logarithm;           // Then minus infinity counts as written.
  Tolerance tolerance;
  Findings* findings;  // One per block.
};

TILETUNE_ANYWHERE double magnitude(double value) { return value < 0 ? -value : value; }

TILETUNE_ANYWHERE void note_bad(Findings& findings, Index position, double got, double expected,
                                double allowed) {
  if (findings.bad++ != 0) return;
  findings.position = position;
  findings.got = got;
  findings.expected = expected;
  findings.allowed = allowed;
}

TILETUNE_ANYWHERE void judge(Findings& findings, Index position, double got, double expected,
                             const Tolerance& tolerance, double noise) {
  if (!(magnitude(expected) < kFinite)) {
    if (got != expected) note_bad(findings, position, got, expected, 0);
    return;
  }
  const double rounding = tolerance.relative * magnitude(expected);
  const double usual = kUsualRounding * rounding + tolerance.quantum + noise;
  const double allowed = rounding + tolerance.quantum + kNoisePeak * noise;
  const double error = magnitude(got - expected);
  ++findings.compared;
  findings.reference_squares += expected * expected;
  findings.allowed_squares += usual * usual;
  if (error < kFinite) {
    findings.error_squares += error * error;
    if (error > findings.largest_error) findings.largest_error = error;
  }
  if (!(error <= allowed)) note_bad(findings, position, got, expected, allowed);
}

// Judges elements first, first + step and so on, and poisons them again: whatever then differs from the
// poison was written out of bounds.
TILETUNE_ANYWHERE Findings compare_elements(const CompareParams& params, Index first, Index step) {
  const Tensor& output = params.output;
  const Element reference_element = output.element == Element::i32 ? Element::i32 : Element::f32;
  Findings findings = {};
  for (Index index = first; index < params.lines * output.columns; index += step) {
    const Index line = divide(index, output.columns);
    const Index column = index - line * output.columns;
    const Index position = params.first_line * output.columns + index;
    const Index offset = offset_in_line(output, params.first_line + line, column);
    const Index source = params.reference_line == nullptr ? line : params.reference_line[line];
    if (source == kUnwrittenLine) continue;
    const double got = load(output, offset);
    if (source >= 0) {
      const double expected =
          to_double(reference_element, params.reference[source * output.columns + column]);
      const double factor = params.line_noise == nullptr ? 1.0F : params.line_noise[source];
      judge(findings, position, got, expected, params.tolerance, params.tolerance.noise * factor);
    } else if (source == kFiniteLine && !((params.is_logarithm != 0 ? got : magnitude(got)) < kFinite)) {
      note_bad(findings, position, got, 0, -1);
    }
    store_code(output, offset, kPoison * 0x01010101U);
  }
  return findings;
}

struct ScanParams {
  const unsigned char* memory;
  Index bytes;
  unsigned expected;
  Findings* findings;  // One per block.
};

// Finds the bytes that differ from the expected one, in words first, first + step and so on.
TILETUNE_ANYWHERE Findings scan_bytes(const ScanParams& params, Index first, Index step) {
  using Word = unsigned long long;
  const bool aligned = reinterpret_cast<Word>(params.memory) % sizeof(Word) == 0;
  Findings findings = {};
  for (Index start = first * 8; start < params.bytes; start += step * 8) {
    if (aligned && start + 8 <= params.bytes &&
        *reinterpret_cast<const Word*>(params.memory + start) == params.expected * 0x0101010101010101ULL) {
      continue;
    }
    for (Index at = start; at < start + 8 && at < params.bytes; ++at) {
      if (params.memory[at] != params.expected) note_bad(findings, at, params.memory[at], params.expected, 0);
    }
  }
  return findings;
}

}  // namespace verify
