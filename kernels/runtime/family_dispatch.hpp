#pragma once

#include <stdexcept>
#include <string_view>

#include "kernels/runtime/family_plan.hpp"
#include "kernels/space/automatic.hpp"
#include "kernels/space/builtin_config.hpp"
#include "kernels/space/space.hpp"

namespace tiletune {

// Dispatches a perfconfig to its family's FamilyPlan. `Kernels` is an entry of BuiltinOperations.
template <class Kernels>
class FamilyDispatch {
 public:
  template <class ProblemType, class Layout>
  static std::optional<std::string> why_layout_refused(const ProblemType& problem,
                                                       std::string_view perfconfig, const Layout& layout) {
    const BuiltinConfig parsed = parse_builtin_config(perfconfig, problem.op());
    if (parsed.flaw) return parsed.flaw;
    if (is_automatic(parsed)) return "an automatic config must first be settled for the device";
    return with_plan(typename Kernels::Families(), parsed, [&](const auto& plan, const auto& config) {
      return plan.why_refused(problem, config, layout);
    });
  }

  // The rest throw InputError if the config cannot run the problem in this layout.

  // Returns `call(plan, problem, config, layout)`, with the problem's 8-bit float types resolved.
  template <class ProblemType, class Layout, class Call>
  static auto if_launchable(const Target& target, const ProblemType& problem, std::string_view perfconfig,
                            const Layout& layout, const Call& call) {
    const Problem on_target = on_arch(problem, target.arch);
    const BuiltinConfig parsed = parse_builtin_config(perfconfig, problem.op());
    if (const auto reason = why_inapplicable(target, on_target, perfconfig))
      throw InputError(canonical_text(parsed) + " does not apply: " + *reason);
    const auto& resolved = on_target.as<ProblemType>();
    const BuiltinConfig plain = settled(target, on_target, parsed);
    return with_plan(typename Kernels::Families(), plain, [&](const auto& plan, const auto& config) {
      if (const auto reason = plan.why_refused(resolved, config, layout)) throw InputError(*reason);
      return call(plan, resolved, config, layout);
    });
  }

  template <class ProblemType, class Layout>
  static auto sources(const Target& target, const ProblemType& problem, std::string_view perfconfig,
                      const Layout& layout) {
    return if_launchable(
        target, problem, perfconfig, layout,
        [&](const auto& plan, const auto&... arguments) { return plan.sources(target, arguments...); });
  }

  template <class ProblemType, class Layout>
  static auto prepare(Device& device, const ProblemType& problem, std::string_view perfconfig,
                      const Layout& layout) {
    return if_launchable(
        device.info().target, problem, perfconfig, layout,
        [&](const auto& plan, const auto&... arguments) { return plan.prepare(device, arguments...); });
  }

 private:
  template <class Family, class... Later, class Call>
  static auto with_plan(TypeList<Family, Later...> /*families*/, const BuiltinConfig& config,
                        const Call& call) {
    if (config.family->number == Family::space.number)
      return call(Family::plan, config_from_values<Family>(config.values));
    if constexpr (sizeof...(Later) > 0) return with_plan(TypeList<Later...>(), config, call);
    throw std::logic_error("the config is of another operation");
  }
};

}  // namespace tiletune
