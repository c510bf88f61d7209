#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/space/target.hpp"
#include "kernels/space/time_clues.hpp"
#include "schemas/problem.hpp"

namespace tiletune {

// Which built-in perfconfigs run where. These are pure functions, and they resolve `fp8` and `bf8`
// themselves.

// The device's target if `kernels` is the built-in set. Only then do the rules below hold.
std::optional<Target> builtin_target(std::string_view kernels, const DeviceKey& device);

// The reason why no built-in kernel takes the problem, if none does.
std::optional<std::string> why_declined(const Problem& problem);

// The reason why the config cannot run the problem, if it cannot. Throws InputError for a malformed one.
std::optional<std::string> why_inapplicable(const Target& target, const Problem& problem,
                                            std::string_view perfconfig);

// Whether it can, which a malformed one cannot.
bool runs_problem(const Target& target, const Problem& problem, std::string_view perfconfig);
bool runs_problems(const Target& target, const std::vector<Problem>& problems, std::string_view perfconfig);

// The configs worth trying, the default first. It is empty for a declined problem. A config outside the
// space may still apply.
std::vector<std::string> config_space(const Target& target, const Problem& problem);

// The first configs of the space, which are the likeliest to be fast. They end before a family that is
// seldom fast on such a problem.
std::vector<std::string> leading_configs(const Target& target, const Problem& problem, size_t most);

// A rough time, where the config applies and its family has a model of time. Throws as `why_inapplicable`.
std::optional<double> estimated_cycles(const Target& target, const Problem& problem,
                                       std::string_view perfconfig);

// All 0 unless the config applies and its family has clues. Throws as `why_inapplicable`.
TimeClues time_clues(const Target& target, const Problem& problem, std::string_view perfconfig);

// The choice without measurements, made from the problem's shape.
std::optional<std::string> default_config(const Target& target, const Problem& problem);

// A config that applies to every problem of this operation and input type that is not declined.
std::optional<std::string> universal_config(const Target& target, Op op, DataType type);

// The revisions of the operation's families that run on the target, such as "2" or "2.3". A build's name
// starts with it, so raising a family's revision makes times stale on the devices that run that family.
std::string kernel_revision(const Target& target, Op op);

}  // namespace tiletune
