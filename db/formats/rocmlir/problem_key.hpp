#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schemas/device_key.hpp"
#include "schemas/problem.hpp"

namespace tiletune {

// rocMLIR's compiler, and so MIGraphX, names a problem `target TAB CUs TAB [chiplets TAB] vector`. The "test
// vector" is rocMLIR's term for the problem's command line.
struct ProblemKey {
  std::string target_name;
  DeviceKey device;
  std::string_view vector;
};

// Such as "gfx942:sramecc+:xnack-", "sm_90" or "cpu".
bool is_target_name(std::string_view text);

// A count of CUs or chiplets. Throws InputError.
int parse_count(std::string_view what, std::string_view text);

// Returns nullopt unless the text starts with a target name. Spaces are accepted in place of tabs.
std::optional<ProblemKey> split_problem_key(std::string_view text);

// The problem as rocMLIR's scripts write it: the arch's native 8-bit floats are called `fp8` and `bf8`.
Problem with_rocmlir_types(const Problem& problem, std::string_view arch);

// The key that the compiler would write.
std::string compiler_key(std::string_view target_name, const DeviceKey& device, const Problem& problem);

}  // namespace tiletune
