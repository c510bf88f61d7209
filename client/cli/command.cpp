#include "client/cli/command.hpp"

#include <algorithm>
#include <array>

#include "schemas/problem.hpp"

namespace tiletune {
namespace {

struct SharedOption {
  unsigned groups;
  Option option;
};

constexpr unsigned kDevices = kDeviceOptions | kAnyDeviceOptions;
constexpr std::string_view kArchHelp = "the arch or product, such as gfx942, MI300X, sm_90 or cpu";

constexpr auto kSharedOptions = std::to_array<SharedOption>({
    {kDeviceOptions, {"--arch", "ARCH", kArchHelp, true}},
    {kAnyDeviceOptions, {"--arch", "ARCH", kArchHelp}},
    {kDevices, {"--cus", "N", "the device's compute units, which tell models of one arch apart"}},
    {kDevices, {"--chiplets", "N", "the device's chiplets"}},
    {kDevices, {"--name", "NAME", "the device's model name"}},
    {kKernelsOption, {"--kernels", "SET", "the kernel set (default: tiletune)"}},
    {kBuildOption, {"--build", "BUILD", "the build, as `tiletune builds` names it"}},
    {kMergeOption, {"--no-merge", "", "keep f16 and bf16 apart"}},
    {kServiceOptions, {"--db", "FILE", "the database (TILETUNE_DB; default: under XDG_DATA_HOME)"}},
    {kServiceOptions, {"--server", "URL", "use this daemon in place of a database (TILETUNE_SERVER)"}},
    {kServiceOptions, {"--token-file", "FILE", "holds the daemon's token (TILETUNE_TOKEN_FILE)"}},
    {kJsonOption, {"--json", "", "print the reply as JSON"}},
});

std::vector<Command>& command_list() {
  static std::vector<Command> list;
  return list;
}

}  // namespace

Option op_option() {
  static const std::string help = "one of " + operation_names() + ", or a named problem's name";
  return {"--op", "OP", help};
}

AddCommand::AddCommand(Command command) {
  for (const auto& [groups, option] : kSharedOptions) {
    if ((command.groups & groups) != 0 &&
        std::ranges::count(command.options, option.name, &Option::name) == 0) {
      command.options.push_back(option);
    }
  }
  std::vector<Command>& list = command_list();
  const auto place = std::ranges::lower_bound(list, command.name, {}, &Command::name);
  list.insert(place, std::move(command));
}

const std::vector<Command>& commands() { return command_list(); }

}  // namespace tiletune
