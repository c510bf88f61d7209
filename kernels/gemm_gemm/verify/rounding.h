#pragma once

#include "kernels/verify/compare.h"

namespace verify {

// Rounds the reference's intermediate, and works out how far each row of D may then be off.
struct RoundingParams {
  float* intermediate;  // Dense lines.
  Index lines, columns;
  Element type;
  double rms;          // Of the intermediate.
  double first_noise;  // Of each product's sums, relative to their size.
  double second_noise;
  float* line_noise;  // For elements of C whose RMS is 1, and before the output's scale.
};

TILETUNE_ANYWHERE double rounded(Element type, double value) {
  return decode(type, encode(type, static_cast<float>(value)));
}

// A right kernel's sum differs a little from the reference's. Near the middle of two values of the type it
// may then round to the other one, so such an element adds their distance to its row's noise. Returns that
// noise's square.
TILETUNE_ANYWHERE double round_line(const RoundingParams& params, Index line) {
  float* values = params.intermediate + line * params.columns;
  double squares = 0;
  for (Index column = 0; column < params.columns; ++column) {
    const double exact = values[column];
    const double slack = params.first_noise * (params.rms + magnitude(exact));
    double doubt = rounded(params.type, exact + slack) - rounded(params.type, exact - slack);
    // Some matrix cores take f16's subnormals for zero.
    if (params.type == Element::f16 && magnitude(exact) < 0x1p-14 + slack) doubt += 0x1p-14;
    const double value = rounded(params.type, exact);
    values[column] = static_cast<float>(value);
    squares += doubt * doubt + value * value * params.second_noise * params.second_noise;
  }
  return squares;
}

}  // namespace verify
