#include "server/routes/config_files.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "db/formats/vllm/config_export.hpp"
#include "db/formats/vllm/file_name.hpp"
#include "server/routes/series_filter.hpp"
#include "server/service/json.hpp"
#include "server/service/service.hpp"

namespace tiletune {

NamedFlags read_layer_sizes(const Params& params) {
  NamedFlags sizes;
  for (const char* key : {kHiddenKey, kTopkKey}) {
    if (const auto size = params.integer(key, 1, kLargestSize)) sizes[key] = std::to_string(*size);
  }
  return sizes;
}

Response config_files_response(Service& service, const Params& params, const FileFormat& format) {
  using nlohmann::json;
  for (const std::string_view name : {"target_name", "with_earlier_builds", "omissions", "no_merge"}) {
    if (params.contains(name)) throw InputError(fmt::format("{}: {} does not take it", name, format.name));
  }
  const StoreLease store = service.store_if_any();
  const ConfigExportOptions options{
      .consumer = format.name,
      .filter = read_series_filter(store.get(), params, {format.name, kOnlyKernels}),
      .device_name = params.text("device_name"),
      .layer_sizes = read_layer_sizes(params)};
  const ConfigExport exported = export_config_files(*store, service.selector(), options);
  if (exported.files.empty() && exported.refusals.empty()) {
    throw ServiceError(404, fmt::format("no results of -op {} or -op {} with an -{} fit", kFusedMoeOp,
                                        kBlockMatmulOp, kTokensKey));
  }
  json files = json::array();
  for (const ExportedConfigFile& file : exported.files) {
    json entries = json::array();
    for (const Rung& rung : file.rungs)
      entries.push_back({{"tokens", rung.tokens}, {"source", to_string(rung.source)}});
    files.push_back({{"name", file.name}, {"text", file.text}, {"entries", std::move(entries)}});
  }
  return json_response(
      {{"files", std::move(files)}, {"refusals", exported.refusals}, {"warnings", exported.warnings}});
}

}  // namespace tiletune
