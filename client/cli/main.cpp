#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/text.hpp"
#include "client/cli/command.hpp"
#include "client/cli/table.hpp"
#include "server/service/log.hpp"

namespace tiletune {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

constexpr std::string_view kOverview = R"(Examples:
  tiletune sweep --problem '-t f16 -transA false -transB true -g 1 -m 512 -n 512 -k 512'
  tiletune best --arch cpu --problem '-t f16 -transB true -g 1 -m 512 -n 512 -k 512'
  tiletune serve

`tiletune COMMAND --help` gives a command's options.
Exit status: 0 done, 1 failed or no answer, 2 bad usage or input.)";

void declare(CLI::App& app, const Option& option) {
  const std::string name(option.name);
  const std::string help(option.help);
  const bool is_positional = !name.starts_with('-');
  if (!is_positional && option.value.empty()) {
    app.add_flag(name)->description(help)->disable_flag_override();
    return;
  }
  CLI::Option* declared = app.add_option(name)
                              ->description(help)
                              ->type_name(is_positional ? "" : std::string(option.value))
                              ->required(option.required);
  if (const int words = static_cast<int>(split_words(option.value).size()); words > 1)
    declared->type_size(words);
  if (option.repeats) declared->take_all();
  if (option.repeats && is_positional) declared->expected(1, -1)->allow_extra_args();
}

void declare(CLI::App& app, const Command& command) {
  CLI::App* declared = app.add_subcommand(std::string(command.name), std::string(command.summary));
  declared->group(command.hidden ? "" : "Commands");
  for (const Option& option : command.options) declare(*declared, option);
  std::string examples = command.examples.empty() ? "" : "Examples:";
  for (const std::string_view example : command.examples) examples += fmt::format("\n  {}", example);
  declared->footer(examples);
}

Invocation::Arguments given_arguments(const CLI::App& parsed, const Command& command) {
  Invocation::Arguments arguments;
  for (const Option& option : command.options) {
    const CLI::Option* given = parsed.get_option(std::string(option.name));
    if (given->count() == 0) continue;
    const bool is_flag = option.name.starts_with('-') && option.value.empty();
    arguments.emplace(option.name, is_flag ? std::vector<std::string>{"true"} : given->results());
  }
  return arguments;
}

int run(std::vector<std::string> words) {
  CLI::App app("tiletune finds the fastest correct tile config for a kernel, and remembers it.", "tiletune");
  app.set_version_flag("--version", "tiletune " TILETUNE_VERSION);
  app.require_subcommand(0, 1);
  app.footer(std::string(kOverview));
  for (const Command& command : commands()) declare(app, command);

  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  const auto command =
      std::ranges::find(commands(), words.empty() ? "" : std::string_view(words.front()), &Command::name);
  const bool is_known = command != commands().end();
  if (!is_known && !words.empty() && !words.front().starts_with('-')) {
    throw InputError(fmt::format("there is no command {}; see `tiletune --help`", excerpt(words.front())));
  }
  const auto dashes = is_known && command->takes_trailing ? std::ranges::find(words, "--") : words.end();
  try {
    app.parse(std::vector<std::string>(std::make_reverse_iterator(dashes), words.rend()));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw InputError(
        fmt::format("{}; see `tiletune {}--help`", error.what(), is_known ? words.front() + " " : ""));
  }
  if (!is_known) {
    fmt::print(stderr, "{}", app.help());
    return kBadUsage;
  }
  Invocation::Arguments arguments = given_arguments(*app.get_subcommand(words.front()), *command);
  if (dashes != words.end()) arguments["--"].assign(dashes + 1, words.end());
  Invocation invocation(std::move(arguments));
  return command->run(invocation);
}

int complain(std::string_view message, int status) {
  std::string shown = "tiletune: ";
  for (const std::string_view line : split(message, '\n')) shown += printable(line) + "\n";
  std::fputs(shown.c_str(), stderr);
  return status;
}

}  // namespace
}  // namespace tiletune

int main(int count, char** words) {
  using namespace tiletune;
  try {
    start_logging(LogLevel::info, false);
    const int status = run({words + std::min(count, 1), words + count});
    return std::fflush(stdout) == 0 && std::ferror(stdout) == 0
               ? status
               : complain("cannot write the output", kFailed);
  } catch (const InputError& error) {
    return complain(error.what(), kBadUsage);
  } catch (const std::exception& error) {
    return complain(error.what(), kFailed);
  }
}
