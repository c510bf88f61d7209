#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "schemas/problem.hpp"

namespace tiletune {

// How fast a problem ran. There is no rate without a time, or where the work is unknown.
struct Rates {
  Rates(const Problem& problem, const StatedWork& stated, std::optional<double> nanoseconds);

  // The object with `tflops`, which may be null, and with `gigabytes_per_second` if there is one.
  nlohmann::json added_to(nlohmann::json object) const;

  std::optional<double> tflops;
  std::optional<double> gigabytes_per_second;  // Only where a runner stated the bytes.
};

}  // namespace tiletune
