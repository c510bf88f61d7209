#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/service/message.hpp"

namespace tiletune {

class Service;

struct Option {
  std::string_view name;   // "--arch", or "FILE" for a positional argument.
  std::string_view value;  // The value's name in the help. Empty for a flag; "OLD NEW" takes two values.
  std::string_view help;
  bool required = false;
  bool repeats = false;
};

// --op, with the operations in its help.
Option op_option();

// Options that many commands share.
enum OptionGroup : unsigned {
  kServiceOptions = 1,     // --db, --server, --token-file
  kJsonOption = 2,         // --json
  kKernelsOption = 4,      // --kernels
  kDeviceOptions = 8,      // --arch (required), --cus, --chiplets, --name
  kBuildOption = 16,       // --build
  kMergeOption = 32,       // --no-merge
  kQueryOptions = 63,      // All of the above.
  kAnyDeviceOptions = 64,  // As kDeviceOptions, with --arch optional.
};

// One run of a command: its arguments, and its connection to the service.
class Invocation {
 public:
  using Arguments = std::map<std::string, std::vector<std::string>, std::less<>>;

  explicit Invocation(Arguments arguments);
  ~Invocation();

  bool has(std::string_view option) const;
  std::optional<std::string> value(std::string_view option) const;
  // The values of an option that repeats. "--" gives what followed it, for Command::takes_trailing.
  std::vector<std::string> values(std::string_view option) const;

  // The options given, as a route's parameters: `--cus 80` is cus=80, and `--no-merge` is no_merge=true. It
  // leaves out positionals, options given twice, --json and kServiceOptions.
  Params params() const;

  // Sends the request to --server, or else to an in-process service on --db. Status 400 or 413 throws
  // InputError, and any other error status throws ServiceError (503 if the daemon cannot be reached). With a
  // sink, the body of a successful reply is streamed to it instead.
  Response call(const Request& request, const Sink& sink = {});

  // Likewise, with the reply's body going to a file, which appears whole or not at all.
  void download(const Request& request, const std::filesystem::path& path);

  // Prints the reply's body if --json was given, and says whether it was.
  bool print_if_json(const Response& response) const;

  // The daemon's URL, if one is named.
  std::optional<std::string> server() const;
  std::filesystem::path database() const;
  // Empty if no token file is named. The file is read anew, unless it is a pipe or the like.
  std::string token();
  // The service in this process. It takes its devices and runners from --device and --runner.
  Service& local_service();

 private:
  Arguments arguments_;
  std::string unrepeatable_token_;
  std::unique_ptr<Service> service_;
};

struct Command {
  std::string_view name;
  std::string_view summary;
  std::vector<std::string_view> examples;
  unsigned groups = 0;
  std::vector<Option> options;
  // Returns the exit status. InputError gives 2, and any other exception 1; both print their message.
  int (*run)(Invocation&) = nullptr;
  bool takes_trailing = false;  // Arguments after "--" are kept apart from the positionals.
  bool hidden = false;
};

// A file in client/cli/commands/ adds a command by defining one of these:
//   const AddCommand kBest({.name = "best", .summary = "...", .groups = kQueryOptions, .run = run_best});
struct AddCommand {
  explicit AddCommand(Command command);
};

// All commands, sorted by name. Each one's `options` include those of its groups.
const std::vector<Command>& commands();

}  // namespace tiletune
