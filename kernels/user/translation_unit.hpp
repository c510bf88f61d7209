#pragma once

#include "kernels/user/instance.hpp"

namespace tiletune::user {

// The text to compile for one of the description's kernels with one config. All of it comes from the
// description and its source: a problem and a config only choose among the description's values.
KernelSource translation_unit(const Instance& instance, const Entry& entry, const Config& config);

// Throws InputError if the compiler cannot take a user's source.
void require_device_library(const Compiler& compiler);

}  // namespace tiletune::user
