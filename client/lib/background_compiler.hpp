#pragma once

#include <future>

#include "kernels/runtime/compiler.hpp"

// Compiles on other threads. Those never call a GPU's runtime, so they cannot disturb a stream that is being
// captured, or outlive the runtime at exit. Callers must hold a ForkGate.
namespace tiletune {

using FutureCode = std::shared_future<CodeObject>;

// False for a future that is not valid. A compilation that failed has finished too.
bool has_finished(const FutureCode& code);

void set_background_compile(bool enabled);
bool compiles_in_background();

// Queues the source, unless that was done before. The compiler must live as long as the process.
FutureCode compile_in_background(const Compiler& compiler, const KernelSource& source);

// Not valid if the source was never queued.
FutureCode background_code(const Compiler& compiler, const KernelSource& source);

}  // namespace tiletune
