// The dashboard's files, and the views of the data that it shows.

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "db/select/sources.hpp"
#include "db/store/speeds.hpp"
#include "db/store/stated_work.hpp"
#include "kernels/space/builtin_config.hpp"
#include "kernels/space/perfconfig.hpp"
#include "server/routes/rates.hpp"
#include "server/service/json.hpp"
#include "server/service/service.hpp"
#include "server/web/files.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

Response get_page(Service& /*service*/, const Request& /*request*/) { return web_file("index.html"); }
Response get_asset(Service& /*service*/, const Request& request) {
  return web_file(request.params.required("file"));
}
Response get_openapi(Service& /*service*/, const Request& /*request*/) { return api_file("openapi.json"); }
Response get_schema(Service& /*service*/, const Request& request) {
  return api_file("json/" + request.params.required("file"));
}

std::vector<std::string> field_names(const Catalog& catalog, const Series& series, const Problem& problem,
                                     const std::string& sample) {
  const Setup& setup = series.setup;
  std::vector<std::string> names =
      catalog.find(setup.kernels, series.op, setup.device)->find(setup.build)->fields;
  const auto config = parse_if_readable(sample, context_of(setup.kernels, setup.device.arch, problem));
  if (names.empty() && config && config->fields != nullptr) {
    for (const PerfconfigField& field : *config->fields) names.emplace_back(field.name);
  }
  // They go with `values`, which has only the whole numbers.
  if (!has_version_tables(setup.kernels)) {
    std::vector<std::string> own;
    for (const ConfigField& field :
         config_fields(sample, context_of(setup.kernels, setup.device.arch, problem), names)) {
      if (std::holds_alternative<int64_t>(field.value)) own.push_back(field.name);
    }
    if (!own.empty()) names = std::move(own);
  }
  for (size_t index = names.size(); index < perfconfig_integers(sample).size(); ++index)
    names.push_back(fmt::format("field {}", index + 1));
  return names;
}

// A v2 string's values are its own family's, so such configs are shown in columns that all families share.
bool needs_aligning(const Series& series, const ProblemResults& results) {
  return series.setup.kernels == kBuiltinKernels &&
         std::ranges::any_of(results.configs, [](const ConfigResult& each) {
           return perfconfig_version(each.perfconfig) > 1;
         });
}

// The aligned columns that some config's text states. A field that a later release adds then changes no reply
// about the configs that were stored before it.
std::set<size_t> stated_columns(const std::vector<AlignedConfig>& configs) {
  std::set<size_t> columns;
  for (const AlignedConfig& config : configs) {
    for (size_t column = 0; column < config.is_stated.size(); ++column) {
      if (config.is_stated[column]) columns.insert(column);
    }
  }
  return columns;
}

// What `best` answers, in its canonical spelling. That is not the first config if that may not be offered.
json served_winner(Service& service, Store& store, const Query& query, const Problem& problem) {
  const auto answer = service.selector().best(&store, query, problem);
  if (!answer || answer->from.match != Match::exact) return {};
  const auto config =
      parse_if_readable(answer->perfconfig, context_of(query.kernels, query.device.arch, problem));
  return config ? config->text : answer->perfconfig;
}

Response get_measurements(Service& service, const Request& request) {
  const Query query = read_query(request.params);
  const Problem problem = parse_problem(request.params.required("problem"));
  const StoreLease store = service.store_if_any();
  const auto catalog = store ? store->catalog() : nullptr;
  json reply;
  const auto show = [&](const SourceList& /*sources*/, const Source& source) {
    const ProblemResults results = store->results(*source.series, problem);
    if (results.configs.empty()) return false;
    const bool aligns = needs_aligning(*source.series, results);
    std::vector<AlignedConfig> aligned_configs;
    for (const ConfigResult& result : results.configs) {
      if (aligns) aligned_configs.push_back(aligned(parse_builtin_config(result.perfconfig, op_of(problem))));
    }
    const std::set<size_t> columns = stated_columns(aligned_configs);
    const auto in_columns = [&](const auto& all) {
      json row = json::array();
      for (const size_t column : columns) row.push_back(all[column]);
      return row;
    };
    const std::string& first = results.configs.front().perfconfig;
    const StatedWork work = stated_work(*store, source.series->setup, problem);
    json configs = json::array();
    const std::vector<double> speeds = speeds_over_winner(results);
    for (size_t place = 0; place < speeds.size(); ++place) {
      const ConfigResult& result = results.configs[place];
      const bool has_speed = results.published && result.nanoseconds && speeds[place] > 0;
      configs.push_back(with_config(
          Rates(problem, work, result.nanoseconds)
              .added_to({{"perfconfig", result.perfconfig},
                         {"spelling", store->spelling_of(*source.series, result.perfconfig)},
                         {"finalist", result.role != Role::candidate},
                         {"values", aligns ? in_columns(aligned_configs[place].values)
                                           : json(perfconfig_integers(result.perfconfig))},
                         {"status", to_string(result.status)},
                         {"nanoseconds", or_null(result.nanoseconds)},
                         {"nanoseconds_under_load", or_null(result.nanoseconds_under_load)},
                         {"relative_speed", has_speed ? json(speeds[place]) : json()},
                         {"reason", result.reason},
                         {"repeats", result.repeats}}),
          *store, source.series->setup, op_of(problem), input_type(problem), result.status == Status::ok));
    }
    const Setup& setup = source.series->setup;
    reply = {{"problem", to_string(problem)},
             {"kernels", setup.kernels},
             {"device", device_json(setup.device)},
             {"build", setup.build.empty() ? json() : json(setup.build)},
             {"method", setup.method},
             {"stale", source.stale},
             {"imported", source.series->kind == OriginKind::import},
             {"weight", results.weight},
             {"published", results.published},
             {"winner", results.published ? served_winner(service, *store, query, problem) : json()},
             {"configs", configs},
             {"fields", aligns ? in_columns(aligned_configs.front().names)
                               : json(field_names(*catalog, *source.series, problem, first))}};
    return true;
  };
  if (!store || !any_source(own_sources(*store, *catalog, query, op_of(problem)), show)) {
    throw ServiceError(404, "this problem has no measurement on this device");
  }
  return json_response(reply);
}

const AddRoute kPage({.method = "GET", .path = "/", .handler = get_page});
const AddRoute kAsset({.method = "GET", .path = "/web/{file}", .handler = get_asset});
const AddRoute kOpenApi({.method = "GET", .path = "/openapi.json", .handler = get_openapi});
const AddRoute kSchema({.method = "GET", .path = "/json/{file}", .handler = get_schema});
const AddRoute kMeasurements({.method = "GET",
                              .path = "/v1/measurements",
                              .handler = get_measurements,
                              .parameters = device_and({"kernels", "build", "problem"})});

}  // namespace
}  // namespace tiletune
