#pragma once

#include "kernels/runtime/device.hpp"

// Tells whose kernel a launch follows in a graph that is being captured.
namespace tiletune::cuda {

// After each of our launches.
void note_own_launch(Stream stream);

// False if the stream is not being captured.
bool is_capturing_behind_others(Stream stream);

}  // namespace tiletune::cuda
