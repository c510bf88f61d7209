#include "client/cli/sweep/parts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "client/cli/sweep/follow.hpp"
#include "db/store/migrate.hpp"
#include "server/sweep/savings.hpp"

namespace tiletune::sweep {

using namespace std::chrono_literals;
using nlohmann::json;

json status_of_no_parts(const std::string& id) {
  return {{"id", id},
          {"state", "queued"},
          {"done", 0},
          {"total", 0},
          {"measurements", 0},
          {"eta_seconds", nullptr},
          {"error", nullptr},
          {"activity", json::array()},
          {"warnings", json::array()},
          {"results", json::array()}};
}

void add_part(json& whole, const json& part) {
  whole["state"] = "running";
  for (const char* count : {"done", "total", "measurements"})
    whole[count] = whole[count].get<int64_t>() + part.value(count, int64_t{0});
  for (const char* list : {"warnings", "results"}) {
    for (const json& entry : part.value(list, json::array())) whole[list].push_back(entry);
  }
  whole["eta_seconds"] = std::max(whole["eta_seconds"], part.at("eta_seconds"));
  if (whole["error"].is_null()) whole["error"] = part.at("error");
}

void settle(json& whole, bool is_shard) {
  const json& results = whole["results"];
  const auto has = [&](const char* state) {
    return std::any_of(results.begin(), results.end(),
                       [&](const json& result) { return result.at("state") == state; });
  };
  const bool has_failed =
      has("failed") || (!is_shard && !results.empty() && !has("done") && !has("postponed"));
  whole["state"] = has_failed ? "failed" : "done";
  if (!has_failed) whole["error"] = nullptr;  // For example, from a part whose problems were all declined.
  Savings savings;
  for (const json& result : results) savings.add(result);
  if (!savings.empty()) whole["savings"] = savings.to_json();
}

void fetch_seed(Invocation& invocation, SweepOptions options, const json& devices,
                const std::filesystem::path& path, const std::stop_token& give_up) {
  // A seed does not depend on these, and a daemon of an earlier release refuses them.
  options.weights.clear();
  options.budget.reset();
  options.ranked = 0;
  const json body{{"sweep", json::parse(to_stored(options))}, {"devices", devices}};
  invocation.download({.method = "POST",
                       .path = "/v1/seed",
                       .body = body.dump(),
                       .schema = std::to_string(newest_schema()),
                       .abandoned = give_up},
                      path);
}

void upload_results(Invocation& invocation, const std::filesystem::path& database,
                    const std::stop_token& give_up) {
  invocation.call({.method = "POST", .path = "/v1/results", .body_file = database, .abandoned = give_up});
}

void wait_for_daemon(Seconds longest, ProgressDisplay& display, const std::function<void()>& call) {
  for (Backoff backoff(200ms, 2s);; backoff.pause()) {
    try {
      return call();
    } catch (const ServiceError& error) {
      if (!is_away(error) || interruption() != 0 || backoff.waited() >= longest) throw;
      display.say(fmt::format("{}; waiting for it", error.what()));
    }
  }
}

}  // namespace tiletune::sweep
