// Builds and their upkeep: list, pin, compare, forget and prune.

#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "db/select/compare.hpp"
#include "db/select/sources.hpp"
#include "db/store/builds.hpp"
#include "db/store/forget.hpp"
#include "kernels/runtime/compile_cache.hpp"
#include "server/routes/asked_op.hpp"
#include "server/service/costly_reads.hpp"
#include "server/service/json.hpp"
#include "server/service/service.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

std::string utc_time(int64_t microseconds) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}",
                     fmt::gmtime(static_cast<std::time_t>(microseconds / 1'000'000)));
}

ParameterNames pin_fields() { return {"build", "kernels"}; }
ParameterNames forget_fields() { return {"sweep", "import", "host", "dry_run"}; }
ParameterNames prune_fields() { return {"keep", "kernels", "cache_size", "dry_run"}; }

Params url_and_body_fields(const Request& request, const ParameterNames& known) {
  Params params = request.params;
  if (request.body.empty()) return params;
  const json body = parse_json_object(request.body);
  for (const auto& [name, value] : body.items()) {
    check_parameter_name(name, known);
    if (!value.is_primitive() || value.is_null())
      throw InputError(name + ": it must be a string, a number or a boolean");
  }
  params.merge(scalar_fields(body));
  return params;
}

StoreLease existing_store(Service& service) {
  StoreLease store = service.store_if_any();
  if (!store) throw InputError(fmt::format("there is no database {}", service.options().database.string()));
  return store;
}

std::vector<History> chosen_histories(Store& store, const Params& params) {
  std::vector<History> histories = store.catalog()->histories;
  const auto device = params.text("arch") ? std::optional(read_query(params).device) : std::nullopt;
  const auto op = read_stored_op(params, &store);
  std::erase_if(histories, [&](const History& history) {
    return history.kernels != params.text("kernels").value_or(history.kernels) ||
           history.op != op.value_or(history.op) || (device && !fits(*device, history.device));
  });
  return histories;
}

Response list_builds(Service& service, const Params& params) {
  json builds = json::array();
  const StoreLease store = service.store_if_any();
  for (const History& history : store ? chosen_histories(*store, params) : std::vector<History>{}) {
    const bool has_pin = std::ranges::any_of(history.builds, &Build::pinned);
    for (const Build& build : history.builds) {
      int64_t measurements = 0;
      for (const Series& series : build.series) measurements += store->size_of(series).measurements;
      const bool is_current =
          build.name.empty() || (has_pin ? build.pinned : &build == &history.builds.front());
      builds.push_back({{"build", build.name.empty() ? json() : json(build.name)},
                        {"kernels", history.kernels},
                        {"op", to_string(history.op)},
                        {"device", device_json(history.device)},
                        {"first_seen", utc_time(build.first_seen)},
                        {"measurements", measurements},
                        {"pinned", build.pinned},
                        {"current", is_current}});
    }
  }
  return json_response({{"builds", builds}});
}

Response get_builds(Service& service, const Request& request) { return list_builds(service, request.params); }

Response post_pin(Service& service, const Request& request) {
  const Params params = url_and_body_fields(request, pin_fields());
  pin_build(*existing_store(service), params.text("kernels"), params.required("build"));
  return list_builds(service, params);
}

Response delete_pin(Service& service, const Request& request) {
  const Params& params = request.params;
  unpin_builds(*existing_store(service), params.text("kernels"));
  return list_builds(service, params);
}

json change_json(Store& store, const Change& change, const std::string& old_build, bool is_regression) {
  const Problem problem = parse_problem(change.problem);
  const auto winner = [&](const Winner& one, const std::string& build) {
    return with_config({{"perfconfig", one.perfconfig}, {"nanoseconds", or_null(one.nanoseconds)}}, store,
                       {change.setup.kernels, build, change.setup.device}, op_of(problem),
                       input_type(problem), true);
  };
  return {{"problem", change.problem},
          {"kernels", change.setup.kernels},
          {"device", device_json(change.setup.device)},
          {"change", to_string(change.verdict)},
          {"reason", change.reason},
          {"ratio", or_null(change.ratio)},
          {"old", winner(change.before, old_build)},
          {"new", change.after ? winner(*change.after, change.setup.build) : json()},
          {"old_winner_nanoseconds", or_null(change.former_winner_nanoseconds)},
          {"regression", is_regression}};
}

Response get_compare(Service& service, const Request& request) {
  constexpr double kDefaultThresholdPercent = 5;
  const std::string& old_name = request.params.required("old");
  const std::string& new_name = request.params.required("new");
  const double threshold = request.params.real("threshold", 0, 1e6).value_or(kDefaultThresholdPercent);
  const StoreLease store = existing_store(service);
  const sql::Snapshot snapshot(store->connection());
  const std::vector<History> histories = chosen_histories(*store, request.params);
  for (const std::string* name : {&old_name, &new_name}) {
    if (std::ranges::any_of(histories,
                            [&](const History& history) { return history.find(*name) != nullptr; }))
      continue;
    throw InputError(fmt::format("there is no build {}; `tiletune builds` lists them", excerpt(*name)));
  }
  Comparison comparison;
  for (const History& history : histories) {
    const Build* old_build = history.find(old_name);
    const Build* new_build = history.find(new_name);
    if (old_build != nullptr)
      compare_builds(*store, *old_build, new_build != nullptr ? *new_build : Build{}, comparison);
  }
  json changes = json::array();
  int regressions = 0;
  for (const Change& change : comparison.changes) {
    const bool is_regression = !change.ratio || *change.ratio > 1 + threshold / 100;
    regressions += is_regression ? 1 : 0;
    changes.push_back(change_json(*store, change, old_name, is_regression));
  }
  return json_response({{"old", old_name},
                        {"new", new_name},
                        {"threshold", threshold},
                        {"compared", comparison.compared},
                        {"not_retuned", comparison.not_retuned},
                        {"regressions", regressions},
                        {"changes", changes}});
}

json sources_json(const std::vector<SourceSummary>& sources) {
  json list = json::array();
  for (const SourceSummary& source : sources) {
    list.push_back({{"kind", to_string(source.kind)},
                    {"id", source.id},
                    {"host", source.host},
                    {"description", source.description},
                    {"merged_by", source.merged_by},
                    {"first_seen", utc_time(source.first_seen)}});
  }
  return list;
}

Response get_sources(Service& service, const Request& /*request*/) {
  const StoreLease store = service.store_if_any();
  return json_response({{"sources", store ? sources_json(list_sources(*store)) : json::array()}});
}

Response post_forget(Service& service, const Request& request) {
  const Params params = url_and_body_fields(request, forget_fields());
  if (params.count("sweep") + params.count("import") + params.count("host") != 1)
    throw InputError("give one of sweep, import and host");
  const auto [by, field] = params.contains("sweep")  ? std::pair(ForgetBy::sweep, "sweep")
                           : params.contains("host") ? std::pair(ForgetBy::host, "host")
                                                     : std::pair(ForgetBy::import, "import");
  const bool dry_run = params.flag("dry_run");
  const Forgotten forgotten = forget(*existing_store(service), by, params.required(field), dry_run);
  if (forgotten.sources.empty()) {
    throw ServiceError(
        404, fmt::format("no measurement is from {} {}; `tiletune forget --list` shows what is stored", field,
                         excerpt(params.required(field))));
  }
  return json_response({{"dry_run", dry_run},
                        {"measurements", forgotten.measurements},
                        {"sources", sources_json(forgotten.sources)}});
}

Response post_prune(Service& service, const Request& request) {
  const Params params = url_and_body_fields(request, prune_fields());
  PruneOptions options{.kernels = params.text("kernels"), .dry_run = params.flag("dry_run")};
  options.keep = static_cast<int>(params.integer("keep", 1, 1'000'000).value_or(options.keep));
  const auto cache_mebibytes = params.integer("cache_size", 0, int64_t{1} << 30);
  const StoreLease store = existing_store(service);
  const int64_t bytes_before = store->connection().size_in_bytes();
  json builds = json::array();
  for (const PrunedBuild& build : prune(*store, options)) {
    builds.push_back({{"build", build.build},
                      {"kernels", build.kernels},
                      {"op", to_string(build.op)},
                      {"device", device_json(build.device)},
                      {"dropped", build.dropped},
                      {"kept", build.kept}});
  }
  return json_response(
      {{"dry_run", options.dry_run},
       {"builds", builds},
       {"bytes_freed", std::max<int64_t>(0, bytes_before - store->connection().size_in_bytes())},
       {"cache_bytes_freed",
        cache_mebibytes && !options.dry_run ? trim_compile_cache(*cache_mebibytes << 20) : 0}});
}

const AddRoute kBuilds(
    {.method = "GET", .path = "/v1/builds", .handler = get_builds, .parameters = {"kernels"}});
const AddRoute kPin({.method = "POST",
                     .path = "/v1/pin",
                     .handler = post_pin,
                     .parameters = pin_fields(),
                     .effect = Effect::writes});
const AddRoute kUnpin({.method = "DELETE",
                       .path = "/v1/pin",
                       .handler = delete_pin,
                       .parameters = {"kernels"},
                       .effect = Effect::writes,
                       .body = Body::refused});
const AddRoute kCompare({.method = "GET",
                         .path = "/v1/compare",
                         .handler = costly<Cost::computation, get_compare>,
                         .parameters = device_and({"kernels", "old", "new", "threshold", "op"})});
const AddRoute kSources({.method = "GET", .path = "/v1/sources", .handler = get_sources});
const AddRoute kForget({.method = "POST",
                        .path = "/v1/forget",
                        .handler = post_forget,
                        .parameters = forget_fields(),
                        .effect = Effect::writes});
const AddRoute kPrune({.method = "POST",
                       .path = "/v1/prune",
                       .handler = post_prune,
                       .parameters = prune_fields(),
                       .effect = Effect::writes});

}  // namespace
}  // namespace tiletune
