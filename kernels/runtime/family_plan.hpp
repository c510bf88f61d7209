#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/runtime/launcher.hpp"

namespace tiletune {

// How one kernel family runs an operation. Its functions get only configs that apply, and problems whose
// 8-bit float types are resolved.
template <class ProblemType, class Config, class Layout, class Operands>
struct FamilyPlan {
  // Everything that `prepare` would compile, the main kernel first.
  std::vector<KernelSource> (*sources)(const Target&, const ProblemType&, const Config&, const Layout&);
  std::unique_ptr<Launcher<Operands>> (*prepare)(Device&, const ProblemType&, const Config&, const Layout&);
  // Shared memory per block of the main kernel. Null in a family that runs on the host.
  int (*shared_bytes)(const Target&, const ProblemType&, const Config&, const Layout&) = nullptr;
  // Null in a family that takes any pointers and strides.
  std::optional<std::string> (*why_layout_refused)(const ProblemType&, const Config&,
                                                   const Layout&) = nullptr;

  std::optional<std::string> why_refused(const ProblemType& problem, const Config& config,
                                         const Layout& layout) const {
    return why_layout_refused != nullptr ? why_layout_refused(problem, config, layout) : std::nullopt;
  }
};

}  // namespace tiletune
