#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kernels/verify/compare.h"
#include "schemas/problem.hpp"

namespace tiletune {

// The largest relative error of rounding a value to the type.
double unit_roundoff(DataType type);

// The rounding error expected in a correct sum of `terms` products, relative to the RMS of such sums.
double accumulation_noise(DataType type, int64_t terms, bool fast_accum);

verify::Tolerance tolerance_for(DataType out_type, double noise);

struct Verdict {
  std::optional<std::string> fault;  // Absent if the result is right.
  double error = 0;                  // The RMSE divided by the reference's RMS.
};

// The result is wrong if any element exceeds its error bound, or the RMSE exceeds its limit.
Verdict verdict_of(const verify::Findings& findings, const verify::Tensor& output, std::string_view name);

}  // namespace tiletune
