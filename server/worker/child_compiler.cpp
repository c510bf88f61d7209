#include "server/worker/child_compiler.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <nlohmann/json.hpp>
#include <system_error>

#include "base/text.hpp"
#include "kernels/runtime/compile_cache.hpp"
#include "server/worker/watchdog.hpp"

// The request is a JSON object. The reply is one of these three words, and then the code or the reason.
namespace tiletune {
namespace {

constexpr std::string_view kCompiled = "compiled\n";
constexpr std::string_view kRefused = "refused\n";
constexpr std::string_view kUnavailable = "unavailable\n";

CodeObject code_from(const FinishedProgram& child) {
  const std::string_view reply = child.output;
  if (child.succeeded && reply.starts_with(kCompiled)) return code_from_bytes(reply.substr(kCompiled.size()));
  if (reply.starts_with(kRefused)) throw CompileError(child.output.substr(kRefused.size()));
  if (reply.starts_with(kUnavailable)) throw CompilerUnavailable(child.output.substr(kUnavailable.size()));
  if (child.signal == SIGKILL || child.signal == SIGTERM || child.signal == SIGINT || child.signal == SIGHUP)
    throw CompilerUnavailable("the compiler was killed from outside, perhaps for want of memory");

  std::string cause = "the compiler crashed";
  if (child.signal != 0) cause += fmt::format(" with signal {} ({})", child.signal, strsignal(child.signal));
  if (const auto said = trimmed(child.errors); !said.empty()) cause += fmt::format(": {}", said);
  throw CompileError(cause);
}

std::string reply_to(const nlohmann::json& request) {
  std::string_view on_failure = kUnavailable;
  try {
    const std::unique_ptr<Compiler> compiler = make_compiler(request.at("target"));
    if (compiler->version() != request.at("version").get<std::string>())
      return fmt::format("{}the compiler has changed to {}", kUnavailable, compiler->version());
    on_failure = kRefused;
    return std::string(kCompiled) +
           to_bytes(compiler->compile({request.at("entry"), request.at("text"), request.at("user_kernel")}));
  } catch (const std::exception& error) {
    return std::string(on_failure) + error.what();
  }
}

}  // namespace

CodeObject ChildCompiler::compile(const KernelSource& source) const try {
  const nlohmann::json request{{"parent", getpid()},
                               {"timeout", timeout_seconds_.load()},
                               {"target", target_name_},
                               {"version", version()},
                               {"entry", source.entry},
                               {"text", source.text},
                               {"user_kernel", source.user_kernel}};
  // A user's comments may be in any encoding.
  const std::string line = request.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  return code_from(run_to_end({{program_, "compiler"}}, line, kNewProcessGroup));
} catch (const std::system_error& error) {
  throw CompilerUnavailable(fmt::format("the compiler's process did not start: {}", error.what()));
}

void run_child_compiler() {
  FILE* replies = take_standard_output();
  const auto send = [replies](const std::string& reply) {
    return std::fwrite(reply.data(), 1, reply.size(), replies) == reply.size() && std::fflush(replies) == 0;
  };
  const nlohmann::json request = nlohmann::json::parse(std::cin);
  const double timeout = request.at("timeout");
  start_watchdog(request.at("parent"), timeout,
                 [=] { send(fmt::format("{}the compiler timed out after {:g} s", kRefused, timeout)); });
  std::_Exit(send(reply_to(request)) ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace tiletune
