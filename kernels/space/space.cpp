#include "kernels/space/space.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>

#include "kernels/space/automatic.hpp"
#include "kernels/space/builtin_config.hpp"

namespace tiletune {
namespace {

std::optional<std::string> why_not_runnable(const Target& target, const Problem& resolved,
                                            const BuiltinConfig& config) {
  if (config.family != nullptr && !config.family->runs_on(target)) {
    const std::string_view generation = target.features().generation;
    return fmt::format("the {} family does not run on {}{}", config.family->name, target.arch,
                       generation.empty() ? "" : fmt::format(" ({})", generation));
  }
  return config.flaw ? config.flaw : config.family->why_not(target, resolved, config.values);
}

BuiltinConfig config_for(const Target& target, const Problem& resolved, std::string_view perfconfig) {
  return settled(target, resolved, parse_builtin_config(perfconfig, op_of(resolved)));
}

enum class Families { leading, giving_way };

std::vector<std::string> configs_of(const Target& target, const Problem& problem, Families families,
                                    size_t most = std::numeric_limits<size_t>::max()) {
  if (why_declined(problem)) return {};
  const Problem resolved = on_arch(problem, target.arch);
  const OperationSpace& space = *find_operation_space(op_of(problem));
  std::vector<std::string> configs;
  std::set<std::string> seen;
  for (const KernelFamily& family : std::views::reverse(space.families)) {
    if (configs.size() == most) break;
    if (!family.runs_on(target) || family.gives_way(resolved) != (families == Families::giving_way)) continue;
    family.for_each_candidate(target, resolved, [&](const FieldValues& values) {
      if (auto [text, is_new] = seen.insert(canonical_text(space, family, values)); is_new)
        configs.push_back(*text);
      return configs.size() < most;
    });
  }
  return configs;
}

}  // namespace

std::optional<Target> builtin_target(std::string_view kernels, const DeviceKey& device) {
  return kernels == kBuiltinKernels ? target_for(device) : std::nullopt;
}

std::optional<std::string> why_declined(const Problem& problem) {
  if (!fusion_of(problem).carried_flags.empty()) return "the built-in kernels know no carried (-x-) flag";
  if (fusion_of(problem) != Fusion()) return "the built-in kernels have none of rocMLIR's fusions";
  const Op op = op_of(problem);
  if (const OperationSpace* space = find_operation_space(op)) return space->why_declined(problem);
  return fmt::format("there is no built-in {} kernel; tune yours with --runner", to_string(op));
}

std::optional<std::string> why_inapplicable(const Target& target, const Problem& problem,
                                            std::string_view perfconfig) {
  if (auto reason = why_declined(problem)) return reason;
  const Problem resolved = on_arch(problem, target.arch);
  return why_not_runnable(target, resolved, config_for(target, resolved, perfconfig));
}

bool runs_problem(const Target& target, const Problem& problem, std::string_view perfconfig) {
  try {
    return !why_inapplicable(target, problem, perfconfig);
  } catch (const InputError&) {
    return false;
  }
}

bool runs_problems(const Target& target, const std::vector<Problem>& problems, std::string_view perfconfig) {
  return std::ranges::all_of(
      problems, [&](const Problem& problem) { return runs_problem(target, problem, perfconfig); });
}

std::optional<double> estimated_cycles(const Target& target, const Problem& problem,
                                       std::string_view perfconfig) {
  if (why_declined(problem)) return std::nullopt;
  const Problem resolved = on_arch(problem, target.arch);
  const BuiltinConfig config = config_for(target, resolved, perfconfig);
  if (why_not_runnable(target, resolved, config)) return std::nullopt;
  return config.family->estimate(target, resolved, config.values);
}

TimeClues time_clues(const Target& target, const Problem& problem, std::string_view perfconfig) {
  if (why_declined(problem)) return {};
  const Problem resolved = on_arch(problem, target.arch);
  const BuiltinConfig config = config_for(target, resolved, perfconfig);
  if (why_not_runnable(target, resolved, config)) return {};
  return config.family->clues(target, resolved, config.values);
}

std::vector<std::string> leading_configs(const Target& target, const Problem& problem, size_t most) {
  return configs_of(target, problem, Families::leading, most);
}

std::vector<std::string> config_space(const Target& target, const Problem& problem) {
  std::vector<std::string> configs = configs_of(target, problem, Families::leading);
  std::ranges::move(configs_of(target, problem, Families::giving_way), std::back_inserter(configs));
  return configs;
}

std::optional<std::string> default_config(const Target& target, const Problem& problem) {
  auto configs = leading_configs(target, problem, 1);
  if (configs.empty()) return std::nullopt;
  return std::move(configs.front());
}

std::optional<std::string> universal_config(const Target& target, Op op, DataType type) {
  type = on_arch(type, target.arch);
  const std::vector<Problem> samples = typical_problems(op, type);
  if (samples.empty() || why_declined(samples.front())) return std::nullopt;
  const OperationSpace& space = *find_operation_space(op);
  for (const KernelFamily& family : space.families) {
    const auto values = family.runs_on(target) ? family.universal(target, type) : std::nullopt;
    if (values) return canonical_text(space, family, *values);
  }
  return std::nullopt;
}

std::string kernel_revision(const Target& target, Op op) {
  const OperationSpace* space = find_operation_space(op);
  return space != nullptr ? joint_revision(space->families, target) : "";
}

}  // namespace tiletune
