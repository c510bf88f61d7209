#pragma once

#include "kernels/user/instance.hpp"
#include "kernels/verify/verifier.hpp"

namespace tiletune::user {

// Fills the buffers and runs the reference, which `compiler` compiles. Throws if the reference does not
// compile, faults or gives a result that can verify nothing.
std::unique_ptr<Verifier> make_source_verifier(Workspace& workspace, const Compiler& compiler,
                                               const Instance& instance);

}  // namespace tiletune::user
