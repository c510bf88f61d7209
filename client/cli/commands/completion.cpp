// Shell completion, made from the commands' own declarations so that it cannot fall behind them.

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "client/cli/command.hpp"

namespace tiletune {
namespace {

constexpr std::string_view kBashScript = R"(_tiletune() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} choices=
  if ((COMP_CWORD == 1)); then
    choices='{}--help --version'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}}
complete -o default -F _tiletune tiletune
)";

std::string bash_script() {
  std::string names;
  std::string cases;
  for (const Command& command : commands()) {
    if (command.hidden) continue;
    names += fmt::format("{} ", command.name);
    cases += fmt::format("      {}) choices='", command.name);
    for (const Option& option : command.options) {
      if (option.name.starts_with("--")) cases += fmt::format("{} ", option.name);
    }
    cases += "--help' ;;\n";
  }
  return fmt::format(kBashScript, names, cases);
}

int run_completion(Invocation& invocation) {
  const std::string shell = *invocation.value("SHELL");
  if (shell != "bash" && shell != "zsh")
    throw InputError(fmt::format("{} is neither bash nor zsh", excerpt(shell)));
  fmt::print("{}{}", shell == "zsh" ? "autoload -Uz compinit bashcompinit && compinit && bashcompinit\n" : "",
             bash_script());
  return 0;
}

const AddCommand kCompletion({
    .name = "completion",
    .summary = "Print the script that makes a shell complete commands and options",
    .examples = {R"sh(eval "$(tiletune completion bash)")sh"},
    .options = {{"SHELL", "SHELL", "bash or zsh", true}},
    .run = run_completion,
});

}  // namespace
}  // namespace tiletune
