#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "client/cli/command.hpp"

namespace tiletune::sweep {

// From now on SIGINT, SIGTERM and SIGHUP only set interruption(). The same signal again kills the process.
void catch_interruptions();
// The signal that was caught, or 0.
int interruption();

// Whether the daemon is down or busy, so that the same request may succeed later.
bool is_away(const ServiceError& error);

// The --device, --runner and --kernel arguments, to pass on to another tiletune process.
std::vector<std::string> device_arguments(const Invocation& invocation);

// Sends POST /v1/sweeps, and returns the sweep's ID.
std::string submit(Invocation& invocation, const std::string& body);

// The sweep's URL path. Throws InputError if `id` is malformed.
std::string path_of(const std::string& id);

// The body of GET /v1/sweeps/ID.
nlohmann::json status_of(Invocation& invocation, const std::string& id, const Params& params = {});

// Polls a sweep until it ends, passing each status to `on_status`, and returns the final one. Ctrl-C cancels
// the sweep. Any other signal leaves it in the queue, and returns an unfinished status.
nlohmann::json follow(Invocation& invocation, const std::string& id,
                      const std::function<void(const nlohmann::json&)>& on_status);

}  // namespace tiletune::sweep
