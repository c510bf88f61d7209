#pragma once

#include <string>
#include <vector>

#include "client/cli/command.hpp"

namespace tiletune {

inline constexpr Option kKernelOption{
    .name = "--kernel",
    .value = "FILE",
    .help = "The JSON description of a HIP or CUDA kernel of your own, to tune",
    .repeats = true};

// Reads the descriptions that --kernel names, and tries them on these problems as far as that needs no
// device. Throws InputError.
void check_kernel_option(const Invocation& invocation, const std::vector<std::string>& problems = {});

}  // namespace tiletune
