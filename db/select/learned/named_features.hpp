#pragma once

#include <cstdint>
#include <vector>

#include "db/select/learned/features.hpp"

namespace tiletune {

// Encodes a value that is not negative in 16 bits, preserving order.
uint16_t coded(double value);
// Encodes a value of any kind. Numbers keep their order, each category has a code above them, and none is 0.
uint16_t coded_field(const ConfigField& field);

// Nothing says what a user's sizes and fields mean, so the features relate each size to each field that may
// be a tile's extent. The trees pick the pairs that matter.
Features named_features(const NamedInputs& problem, const ConfigTraits& config, double cus);

NamedInputs named_inputs(const Problem& problem, const InputNames& names);

}  // namespace tiletune
