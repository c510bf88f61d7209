#include "server/service/route.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace tiletune {
namespace {

std::vector<Route>& route_list() {
  static std::vector<Route> list;
  return list;
}

std::vector<void (*)(Service&)>& daemon_starts() {
  static std::vector<void (*)(Service&)> list;
  return list;
}

std::optional<Params> match_path(std::string_view pattern, std::string_view path) {
  if (pattern.find('{') == std::string_view::npos)
    return pattern == path ? std::optional(Params{}) : std::nullopt;
  const auto wanted = split(pattern, '/');
  const auto given = split(path, '/');
  if (wanted.size() != given.size()) return std::nullopt;
  Params parts;
  for (size_t index = 0; index < wanted.size(); ++index) {
    if (wanted[index].starts_with('{') && !given[index].empty()) {
      parts.emplace(wanted[index].substr(1, wanted[index].size() - 2), given[index]);
    } else if (wanted[index] != given[index]) {
      return std::nullopt;
    }
  }
  return parts;
}

}  // namespace

AddRoute::AddRoute(const Route& route) {
  // Plain paths go first, so that a pattern never hides one.
  std::vector<Route>& list = route_list();
  list.insert(route.path.find('{') == std::string_view::npos ? list.begin() : list.end(), route);
}

AddDaemonStart::AddDaemonStart(void (*start)(Service&)) { daemon_starts().push_back(start); }

const std::vector<Route>& routes() { return route_list(); }

void run_daemon_starts(Service& service) {
  for (const auto start : daemon_starts()) start(service);
}

const Route& find_route(Request& request) {
  std::string methods;
  for (const Route& route : routes()) {
    auto parts = match_path(route.path, request.path);
    if (!parts) continue;
    if (route.method == request.method) {
      for (auto& [name, value] : *parts) request.params[name] = std::move(value);
      return route;
    }
    methods += fmt::format("{}{}", methods.empty() ? "" : " or ", route.method);
  }
  if (methods.empty())
    throw ServiceError(404, fmt::format("there is no route {}; see /openapi.json", excerpt(request.path)));
  throw ServiceError(405, fmt::format("{} takes {}", excerpt(request.path), methods));
}

}  // namespace tiletune
