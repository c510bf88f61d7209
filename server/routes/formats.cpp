// The routes that import and export result files, and that explain a perfconfig.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <functional>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.hpp"
#include "db/formats/file_format.hpp"
#include "db/formats/vllm/file_name.hpp"
#include "db/store/foreign_entries.hpp"
#include "db/train/inc_lists.hpp"
#include "kernels/space/automatic.hpp"
#include "kernels/space/builtin_config.hpp"
#include "kernels/space/perfconfig.hpp"
#include "kernels/space/space.hpp"
#include "server/routes/asked_op.hpp"
#include "server/routes/config_files.hpp"
#include "server/routes/cover_solver.hpp"
#include "server/routes/series_filter.hpp"
#include "server/service/costly_reads.hpp"
#include "server/service/json.hpp"
#include "server/service/route.hpp"
#include "server/service/service.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

json overrides_json(const std::vector<Override>& overrides) {
  json list = json::array();
  for (const Override& each : overrides) {
    list.push_back({{"problem", each.problem},
                    {"own", each.perfconfig},
                    {"answer", each.answer},
                    {"import", each.source},
                    {"file", each.description}});
  }
  return list;
}

Response post_results(Service& service, const Request& request) {
  const Params& params = request.params;
  Input input = request.body_file.empty() ? memory_input("", request.body) : file_input(request.body_file);
  input.name = params.text("file").value_or("the body");
  const auto kernels = params.text("kernels");
  const ImportOptions options{
      .labels = {kernels ? std::optional(kernel_set_named(*kernels)) : std::nullopt, params.text("build"),
                 params.text("name"),
                 UnknownNames(params.text("skip").value_or(""), params.text("carry").value_or("")),
                 read_layer_sizes(params)},
      .skip_bad = params.flag("skip_bad"),
      .replace = params.flag("replace")};
  const ImportResult result = import_results(*service.store(), input, options);
  return json_response({{"id", result.id},
                        {"format", result.format},
                        {"kernels", result.kernel_sets},
                        {"added", result.counts.added},
                        {"known", result.counts.known},
                        {"forgotten", result.counts.forgotten},
                        {"retracted", result.retracted},
                        {"reweighted", result.counts.reweighted},
                        {"without_result", result.counts.without_time},
                        {"other_entries", result.foreign_entries},
                        {"bad", result.bad_count},
                        {"bad_rows", result.bad_rows},
                        {"warnings", result.warnings},
                        {"superseded", result.superseded},
                        {"overridden", result.override_count},
                        {"overrides", overrides_json(result.overrides)}});
}

std::vector<std::string_view> usual_kernels_of(const FileFormat& format) {
  std::vector<std::string_view> kernels = format.usual_kernels;
  kernels.push_back(kOnlyKernels);
  return kernels;
}

std::optional<CacheForm> read_cache_form(const Params& params, const FileFormat& format) {
  const auto form = params.text("form");
  if (!form) return std::nullopt;
  if (format.name != "migraphx") throw InputError("form: only migraphx has several");
  if (*form == "flat") return CacheForm::flat;
  if (*form == "by-device") return CacheForm::by_device;
  throw InputError(fmt::format("form: {} is not flat or by-device", excerpt(*form)));
}

// The names of the named operations that the filter takes, if the format must leave them out.
std::set<std::string> named_left_out(Store& store, const FileFormat& format, const SeriesFilter& filter) {
  std::set<std::string> names;
  if (format.holds_named_problems(filter.kernels)) return names;
  for (const auto& series : find_series(store, filter)) {
    if (is_named(series.front().op)) names.emplace(to_string(series.front().op));
  }
  return names;
}

void check_holds_any(Store& store, const FileFormat& format, SeriesFilter filter) {
  const std::set<std::string> names = named_left_out(store, format, filter);
  filter.without_named_problems = true;
  if (names.empty() || !find_series(store, filter).empty()) return;
  throw InputError(
      fmt::format("format: {} cannot hold named problems, such as those of {}; a snapshot holds them",
                  format.description, *names.begin()));
}

ExportOptions read_export_options(Store* store, const FileFormat& format, const Params& params,
                                  const std::vector<std::string_view>& usual_kernels) {
  const auto max_version = params.integer("max_version", 1, kNamedVersion);
  ExportOptions options{
      .filter = read_series_filter(store, params, usual_kernels),
      .max_version = max_version ? std::optional(static_cast<int>(*max_version)) : std::nullopt,
      .target_name = params.text("target_name").value_or(""),
      .with_earlier_builds = params.flag("with_earlier_builds")};
  check_holds_any(*store, format, options.filter);
  const auto is_the_target = [&](const std::vector<Series>& series) {
    return series.front().setup.device.arch == bare_arch(options.target_name);
  };
  if (!options.target_name.empty() &&
      std::ranges::none_of(find_series(*store, options.filter), is_the_target))
    throw InputError(fmt::format("target_name: nothing that is exported was measured on {}",
                                 excerpt(options.target_name)));
  return options;
}

// `export_dry` takes as long as the export, and tells only what max_version leaves out.
Response omissions_response(Store& store, const FileFormat& format, const ExportOptions& options,
                            const std::function<Omissions()>& export_dry) {
  const Omissions omissions = options.max_version ? export_dry() : Omissions();
  int64_t variants = 0;
  if (!format.holds_variants(options.filter.kernels)) {
    for (const auto& series : find_series(store, options.filter)) variants += count_variants(store, series);
  }
  return json_response({{"omitted", omissions.perfconfigs},
                        {"problems_with_other_winner", omissions.problems_with_other_winner},
                        {"problems_left_out", omissions.problems_left_out},
                        {"variants_left_out", variants},
                        {"named_left_out", named_left_out(store, format, options.filter)}});
}

// A POST's body is the file to update.
Response export_inc(Service& service, const Request& request, const FileFormat& format) {
  const Params& params = request.params;
  std::optional<IncFile> file;
  if (request.method == "POST")
    file.emplace(memory_input(params.text("file").value_or("the body"), request.body));
  const auto usual_kernels = file ? std::vector{kernels_of(*file)} : usual_kernels_of(format);
  const StoreLease store = service.store_if_any();
  const IncOptions options{
      .exported = read_export_options(store.get(), format, params, usual_kernels),
      .size = static_cast<size_t>(params.integer("size", 1, kLongestList).value_or(kDefaultListSize)),
      .cover = params.real("cover", 0.01, 1),
      .merge = !params.flag("no_merge"),
      .no_splitk = params.flag("no_splitk"),
      .solve_cover = cover_solver_for(request)};
  if (options.cover && params.contains("size"))
    throw InputError("size: a cover is as long as it needs to be");
  if (!file) file.emplace(options.exported.filter.kernels == kRocmlirTritonKernels);
  if (options.no_splitk) file->prefer_no_split_k_tables();
  const auto update = [&] { return update_inc(*store, service.selector(), options, *file); };
  if (params.flag("omissions")) return omissions_response(*store, format, options.exported, update);
  update();
  return {.content_type = std::string(format.content_type), .body = file->text()};
}

Response export_file(Service& service, const Request& request) {
  const Params& params = request.params;
  const FileFormat& format = exported_format(params.required("format"));
  const std::optional<CacheForm> cache_form = read_cache_form(params, format);
  for (const std::string_view name : {"device_name", "hidden", "topk"}) {
    if (params.contains(name) && !is_config_file_format(format.name))
      throw InputError(fmt::format("{}: only {} and {} take it", name, kVllm, kSglang));
  }
  if (format.name == kIncFormatName) return export_inc(service, request, format);
  if (request.method == "POST")
    throw InputError(fmt::format("format: only {} updates a file", kIncFormatName));
  for (const std::string_view name : {"size", "cover", "no_splitk"}) {
    if (params.contains(name)) throw InputError(fmt::format("{}: only {} holds lists", name, kIncFormatName));
  }
  if (!format.takes_max_version && params.contains("max_version"))
    throw InputError(fmt::format("max_version: {} holds every config", format.description));
  if (is_config_file_format(format.name)) return config_files_response(service, params, format);
  const StoreLease store = service.store_if_any();
  const bool is_all_foreign = format.holds_foreign_entries && store && store->catalog()->histories.empty() &&
                              !foreign_entries(*store, "").empty();
  ExportOptions options = is_all_foreign
                              ? ExportOptions()
                              : read_export_options(store.get(), format, params, usual_kernels_of(format));
  options.cache_form = cache_form;
  if (params.flag("omissions")) {
    return omissions_response(*store, format, options, [&] {
      return export_results(*store, format, options, [](std::string_view) {});
    });
  }
  return {.content_type = std::string(format.content_type),
          .stream = [&service, &format, options](const Sink& sink) {
            constexpr size_t kBlockBytes = 1 << 16;
            std::string block;
            export_results(*service.store(), format, options, [&](std::string_view text) {
              if (block.append(text).size() >= kBlockBytes) sink(std::exchange(block, {}));
            });
            if (!block.empty()) sink(block);
          }};
}

// `names` are a runner's. They may be for only the first of a config's numbers.
json users_fields_json(const Perfconfig& config, const ConfigContext& context,
                       const std::vector<std::string>& names) {
  std::vector<ConfigField> own = user_config_fields(config.text, names);
  if (auto named = config_fields(config.text, context, names); named.size() == own.size())
    own = std::move(named);
  json fields = json::array();
  // One word without a name only identifies the config.
  if (own.size() == 1 && own[0].name.empty() && std::holds_alternative<std::string>(own[0].value))
    return fields;
  for (size_t index = 0; index < own.size(); ++index) {
    if (own[index].name.find('=') != std::string::npos) own[index].name.clear();  // Fields parted by spaces.
    if (own[index].name.empty() && own.size() == config.values.size() && index < names.size())
      own[index].name = names[index];
    fields.push_back({{"name", name_or_position(own[index], index)},
                      {"value", json::parse(value_json(own[index]))},
                      {"meaning", ""}});
  }
  return fields;
}

json fields_json(const Perfconfig& config) {
  json fields = json::array();
  for (size_t index = 0; index < config.values.size(); ++index) {
    const PerfconfigField& field = config.fields->at(index);
    fields.push_back({{"name", field.name}, {"value", config.values[index]}, {"meaning", field.meaning}});
  }
  for (const LaterField& field : config.later_fields) {
    const auto number = to_integer(field.value);
    fields.push_back(
        {{"name", field.name},
         {"value", number ? json(*number) : json(field.value)},
         {"meaning", field.known != nullptr ? field.known->meaning : "unknown, and kept as written"}});
  }
  return fields;
}

Response get_explain(Service& service, const Request& request) {
  const Params& params = request.params;
  const Query query = read_query(params);
  const std::string& text = params.required("perfconfig");
  const auto problem =
      params.contains("problem") ? std::optional(parse_problem(params.required("problem"))) : std::nullopt;
  const Op op = problem ? op_of(*problem) : read_op(params, query.kernels);
  const ConfigContext context{query.kernels, query.device.arch, op,
                              problem ? input_type(*problem) : read_input_type(params, op, nullptr, query)};
  Perfconfig config;
  try {
    config = parse_perfconfig(text, context);
  } catch (const InputError& error) {
    throw InputError(fmt::format(
        "{}{}", error.what(),
        params.contains("kernels") ? "" : " (for rocMLIR's, name the kernel set rocmlir or rocmlir-triton)"));
  }
  const StoreLease store = config.fields == nullptr ? service.store_if_any() : nullptr;
  const auto names =
      store ? store->catalog()->runner_fields(context, query.build) : std::vector<std::string>();
  const std::vector<ConfigField> own_fields = config_fields(text, context, names);
  json reply{
      {"perfconfig", config.text},
      {"kernels", context.kernels},
      {"family", config.family},
      {"version", config.written_version == kNamedVersion ? json() : json(config.written_version)},
      {"fields", config.fields != nullptr ? fields_json(config) : users_fields_json(config, context, names)}};
  if (!own_fields.empty()) reply["config"] = json::parse(config_json(own_fields));
  if (!own_fields.empty() && context.kernels == kBuiltinKernels)
    reply["v2"] = v2_text(parse_builtin_config(text, context.op));
  if (const auto target = target_for(query.device); target && problem && context.kernels == kBuiltinKernels) {
    const auto reason = why_inapplicable(*target, *problem, config.text);
    reply.update({{"applies", !reason}, {"reason", reason.value_or("")}});
    if (!reason && is_automatic(config.text, context.op))
      reply["settled"] = settled_perfconfig(*target, *problem, config.text);
  }
  return json_response(reply);
}

const AddRoute kResults({.method = "POST",
                         .path = "/v1/results",
                         .handler = post_results,
                         .parameters = {"kernels", "build", "name", "file", "skip_bad", "skip", "carry",
                                        "replace", "hidden", "topk"},
                         .effect = Effect::writes,
                         .body = Body::file});
const AddRoute kExport({.method = "GET",
                        .path = "/v1/export",
                        .handler = costly<Cost::computation, export_file>,
                        .parameters = device_and({"kernels", "build", "format", "op", "max_version",
                                                  "omissions", "size", "cover", "no_merge", "no_splitk",
                                                  "target_name", "with_earlier_builds", "form", "device_name",
                                                  "hidden", "topk"})});
const AddRoute kUpdate({.method = "POST",
                        .path = "/v1/export",
                        .handler = costly<Cost::computation, export_file>,
                        .parameters = device_and({"kernels", "build", "format", "op", "max_version",
                                                  "omissions", "size", "cover", "no_merge", "no_splitk",
                                                  "file"})});
const AddRoute kExplain({.method = "GET",
                         .path = "/v1/explain",
                         .handler = get_explain,
                         .parameters = device_and({"kernels", "build", "perfconfig", "op", "dtype",
                                                   "problem"})});

}  // namespace
}  // namespace tiletune
