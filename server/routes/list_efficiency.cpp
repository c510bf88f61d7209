// A quick-tune list's efficiency by length.

#include <nlohmann/json.hpp>

#include "db/select/sources.hpp"
#include "db/train/curve.hpp"
#include "kernels/space/perfconfig.hpp"
#include "server/routes/asked_op.hpp"
#include "server/service/costly_reads.hpp"
#include "server/service/json.hpp"
#include "server/service/service.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

Response get_efficiency(Service& service, const Request& request) {
  const Query query = read_query(request.params);
  const Op op = read_op(request.params, query.kernels);
  const StoreLease store = service.store_if_any();
  const DataType type = read_input_type(request.params, op, store.get(), query);
  auto list = service.selector().quick_tune(store.get(), query, op, type);
  if (!store || !list)
    throw ServiceError(404, "there is no measured list of this operation and type on this device");
  const std::vector<std::string> spellings = list->perfconfigs;
  for (std::string& perfconfig : list->perfconfigs)
    perfconfig = canonical_perfconfig(perfconfig, {query.kernels, query.device.arch, op, type});

  Curve curve;
  const auto catalog = store->catalog();
  any_source(
      own_sources(*store, *catalog, query, op), [&](const SourceList& /*sources*/, const Source& source) {
        curve = stored_curve({*store, *source.series}, type_class(type, query.merge), list->perfconfigs);
        return curve.at(0).problems > 0;
      });
  const size_t problems = curve.at(0).problems;
  json entries = json::array();
  for (size_t index = 0; index < spellings.size(); ++index) {
    const EfficiencySummary summary = curve.at(index + 1);
    entries.push_back(with_config({{"perfconfig", list->perfconfigs[index]},
                                   {"spelling", spellings[index]},
                                   {"problems", problems},
                                   {"efficiency", problems > 0 ? json(summary.mean) : json()},
                                   {"worst", problems > 0 ? json(summary.worst) : json()},
                                   {"measured", or_null(summary.measured)}},
                                  *store, {query.kernels, list->from.build, list->from.device}, op, type,
                                  list->applies));
  }
  return json_response(
      {{"problems", problems}, {"match", to_string(list->from.match)}, {"entries", entries}});
}

const AddRoute kEfficiency({.method = "GET",
                            .path = "/v1/efficiency",
                            .handler = costly<Cost::listing, get_efficiency>,
                            .parameters = device_and({"kernels", "build", "no_merge", "op", "dtype"})});

}  // namespace
}  // namespace tiletune
