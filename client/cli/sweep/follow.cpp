#include "client/cli/sweep/follow.hpp"

#include <fmt/format.h>

#include <atomic>
#include <csignal>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "client/cli/sweep/display.hpp"
#include "server/service/service.hpp"
#include "server/sweep/schedule/scheduler.hpp"

namespace tiletune::sweep {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;

constexpr Seconds kLongestAbsence = 600s;

std::atomic<int> caught_signal = 0;

// Retries while the daemon is down: a sweep survives a restart of the daemon, so this command should too.
json status_when_back(Invocation& invocation, const std::string& id) {
  bool has_complained = false;
  for (Backoff backoff(100ms, 1s);; backoff.pause()) {
    try {
      return status_of(invocation, id);
    } catch (const ServiceError& error) {
      if (!is_away(error) || backoff.waited() > kLongestAbsence || interruption() != 0) throw;
      if (!std::exchange(has_complained, true)) fmt::print(stderr, "\n{}; waiting for it\n", error.what());
    }
  }
}

}  // namespace

void catch_interruptions() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (number == SIGHUP && action.sa_handler == SIG_IGN) continue;  // Running under nohup.
    action.sa_handler = [](int signal) { caught_signal = signal; };
    action.sa_flags = SA_RESTART | SA_RESETHAND;
    sigaction(number, &action, nullptr);
  }
}

int interruption() { return caught_signal; }

// 502 and 504 come from a proxy.
bool is_away(const ServiceError& error) { return error.status() >= 502 && error.status() <= 504; }

std::vector<std::string> device_arguments(const Invocation& invocation) {
  std::vector<std::string> arguments;
  for (const char* option : {"--device", "--runner"}) {
    for (const std::string& value : invocation.values(option))
      arguments.insert(arguments.end(), {option, value});
  }
  // A Slurm task may start in another folder.
  for (const std::string& file : invocation.values("--kernel"))
    arguments.insert(arguments.end(), {"--kernel", std::filesystem::absolute(file)});
  return arguments;
}

std::string submit(Invocation& invocation, const std::string& body) {
  return json::parse(invocation.call({.method = "POST", .path = "/v1/sweeps", .body = body}).body).at("id");
}

std::string path_of(const std::string& id) {
  const bool is_plain =
      std::ranges::all_of(id, [](unsigned char c) { return std::isalnum(c) != 0 || c == '-'; });
  if (id.empty() || !is_plain)
    throw InputError(excerpt(id) + " is not a sweep's ID; `tiletune sweeps` lists them");
  return "/v1/sweeps/" + id;
}

json status_of(Invocation& invocation, const std::string& id, const Params& params) {
  return json::parse(invocation.call({.path = path_of(id), .params = params}).body);
}

json follow(Invocation& invocation, const std::string& id,
            const std::function<void(const json&)>& on_status) {
  const Seconds longest_pause = invocation.server() ? 200ms : 50ms;
  for (Backoff backoff(5ms, longest_pause);; backoff.pause()) {
    if (interruption() == SIGINT) {
      return json::parse(invocation.call({.method = "DELETE", .path = path_of(id)}).body);
    }
    if (interruption() != 0) {
      if (!invocation.server()) invocation.local_service().part<Scheduler>().stop();
      return status_of(invocation, id, {{"results", "true"}});
    }
    json status = status_when_back(invocation, id);
    on_status(status);
    if (has_ended(status)) return status;
  }
}

}  // namespace tiletune::sweep
