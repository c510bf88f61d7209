// A quick-tune list's efficiency by length.

#include <cmath>
#include <nlohmann/json.hpp>

#include "db/select/sources.hpp"
#include "kernels/space/perfconfig.hpp"
#include "server/routes/asked_op.hpp"
#include "server/service/costly_reads.hpp"
#include "server/service/json.hpp"
#include "server/service/service.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

// Statistics for one prefix of a list: how many problems one of its configs was timed on, and its efficiency
// there.
struct Prefix {
  int problems = 0;
  double log_sum = 0;
  double worst = 1;
};

void add_problem(const std::vector<std::string>& list, const ProblemResults& results,
                 std::vector<Prefix>& prefixes) {
  double reached = 0;
  for (size_t index = 0; index < list.size(); ++index) {
    const auto found = std::ranges::find(results.configs, list[index], &ConfigResult::perfconfig);
    if (found != results.configs.end() && found->nanoseconds) {
      reached = std::clamp(*results.configs.front().nanoseconds / *found->nanoseconds, reached, 1.0);
    }
    if (reached == 0) continue;
    ++prefixes[index].problems;
    prefixes[index].log_sum += std::log(reached);
    prefixes[index].worst = std::min(prefixes[index].worst, reached);
  }
}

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

  std::vector<Prefix> prefixes(list->perfconfigs.size());
  int problems = 0;
  const auto catalog = store->catalog();
  any_source(own_sources(*store, *catalog, query, op),
             [&](const SourceList& /*sources*/, const Source& source) {
               store->for_each_problem(*source.series, type,
                                       [&](const Problem& /*problem*/, const ProblemResults& results) {
                                         if (!results.published || !results.configs.front().nanoseconds)
                                           return;
                                         ++problems;
                                         add_problem(list->perfconfigs, results, prefixes);
                                       });
               return problems > 0;
             });
  json entries = json::array();
  for (size_t index = 0; index < prefixes.size(); ++index) {
    const Prefix& prefix = prefixes[index];
    entries.push_back(with_config(
        {{"perfconfig", list->perfconfigs[index]},
         {"spelling", spellings[index]},
         {"problems", prefix.problems},
         {"efficiency", prefix.problems > 0 ? json(std::exp(prefix.log_sum / prefix.problems)) : json()},
         {"worst", prefix.problems > 0 ? json(prefix.worst) : json()}},
        *store, {query.kernels, list->from.build, list->from.device}, op, type, list->applies));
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
