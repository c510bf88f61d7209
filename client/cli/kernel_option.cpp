#include "client/cli/kernel_option.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "kernels/user/instance.hpp"

namespace tiletune {

void check_kernel_option(const Invocation& invocation, const std::vector<std::string>& problems) {
  for (const user::Description& description : user::read_descriptions(invocation.values("--kernel"))) {
    for (const std::string& line : problems) {
      const Problem problem = parse_problem(line);
      if (op_of(problem) != description.op) continue;
      try {
        user::check_without_device(description, problem);
      } catch (const InputError& error) {
        throw InputError(fmt::format("{}: {}", line, error.what()));
      }
    }
  }
}

}  // namespace tiletune
