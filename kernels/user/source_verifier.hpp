#pragma once

#include "kernels/user/instance.hpp"
#include "kernels/verify/verifier.hpp"

namespace tiletune::user {

// Compiles the reference and loads it on the device. Throws if it does not compile.
void load_reference(Device& device, const Compiler& compiler, const Instance& instance);

// Fills the buffers and runs the loaded reference. Throws if that faults, or gives a result that can verify
// nothing.
std::unique_ptr<Verifier> make_source_verifier(Workspace& workspace, const Instance& instance);

}  // namespace tiletune::user
