#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "client/cli/command.hpp"
#include "client/cli/sweep/display.hpp"
#include "client/cli/sweep/follow.hpp"
#include "client/cli/table.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

void print_sweeps(const json& sweeps) {
  std::vector<std::vector<std::string>> rows{{"id", "created", "state", "problems", "measurements"}};
  for (const json& one : sweeps) {
    rows.push_back({printable(one.value("id", "")),
                    fmt::format("{:%Y-%m-%d %H:%M:%S}", fmt::localtime(one.value("created", std::time_t{0}))),
                    printable(one.value("state", "")),
                    fmt::format("{}/{}", one.value("done", 0), one.value("total", 0)),
                    std::to_string(one.value("measurements", int64_t{0}))});
  }
  if (sweeps.empty()) return fmt::print(stderr, "There is no sweep yet.\n");
  fmt::print("{}", format_table(rows));
}

void print_sweep(const json& status) {
  fmt::print("sweep {}: {}\n", printable(status.value("id", "")), sweep::progress_line(status));
  for (const json& device : status.at("activity")) {
    const json& doing = device.at("waiting").is_string() ? device.at("waiting") : device.at("problem");
    fmt::print("{}: {}\n", printable(device.value("device", "")),
               doing.is_string() ? printable(doing.get<std::string>()) : "idle");
  }
  for (const json& warning : status.at("warnings"))
    fmt::print("warning: {}\n", printable(warning.get<std::string>()));
  if (status.at("error").is_string()) fmt::print("error: {}\n", printable(status.value("error", "")));
  fmt::print("{}", sweep::results_table(status));
}

int run_sweeps(Invocation& invocation) {
  const std::optional<std::string> id = invocation.value("ID");
  if (!id && invocation.has("--cancel"))
    throw InputError("--cancel needs a sweep's ID; `tiletune sweeps` lists them");
  Request request{.method = invocation.has("--cancel") ? "DELETE" : "GET", .path = "/v1/sweeps"};
  if (id) {
    request.path = sweep::path_of(*id);
    request.params = {{"results", "true"}};
  }
  const Response response = invocation.call(request);
  if (invocation.print_if_json(response)) return 0;
  const json body = json::parse(response.body);
  id ? print_sweep(body) : print_sweeps(body.at("sweeps"));
  return 0;
}

const AddCommand kSweeps({.name = "sweeps",
                          .summary = "Show or cancel sweeps",
                          .examples = {"tiletune sweeps", "tiletune sweeps 3f2a9c81d07b --cancel"},
                          .groups = kServiceOptions | kJsonOption,
                          .options = {{"ID", "ID", "The sweep to show, with its results so far"},
                                      {"--cancel", "", "Stop that sweep, and keep what it has measured"}},
                          .run = run_sweeps});

}  // namespace
}  // namespace tiletune
