#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "server/service/message.hpp"

namespace tiletune {

class Service;

// A write needs the token, and a read-only service refuses it.
enum class Effect { reads, writes };
// How a route takes its body. `refused` is for routes where silently ignoring a body would do harm.
enum class Body { text, file, refused };

struct Route {
  std::string_view method;
  std::string_view path;  // Such as "/v1/sweeps/{id}".
  Response (*handler)(Service&, const Request&) = nullptr;
  ParameterNames parameters;  // A route under /v1/ refuses any other in its URL.
  Effect effect = Effect::reads;
  Body body = Body::text;
  // Gives `handler`'s reply if that takes only a few lookups. Such requests do not queue behind the others.
  std::optional<Response> (*quick_handler)(Service&, const Request&) = nullptr;
};

// A file in server/routes/ adds a route by defining one of these:
//   const AddRoute kShow({.method = "GET", .path = "/v1/sweeps/{id}", .handler = show_sweep});
struct AddRoute {
  explicit AddRoute(const Route& route);
};

// Likewise, something to do when a daemon starts, before it listens. An exception ends the daemon.
struct AddDaemonStart {
  explicit AddDaemonStart(void (*start)(Service&));
};

const std::vector<Route>& routes();
void run_daemon_starts(Service& service);

// Adds the path's `{name}` parts to the request's parameters. Throws ServiceError (404 or 405).
const Route& find_route(Request& request);

}  // namespace tiletune
