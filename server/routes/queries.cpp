// The routes that compilers query: the best config and the quick-tune list.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "base/interruption.hpp"
#include "base/text.hpp"
#include "db/select/sources.hpp"
#include "db/store/stated_work.hpp"
#include "db/train/cover.hpp"
#include "kernels/space/perfconfig.hpp"
#include "kernels/space/space.hpp"
#include "server/routes/asked_op.hpp"
#include "server/routes/cover_solver.hpp"
#include "server/routes/query_body.hpp"
#include "server/routes/rates.hpp"
#include "server/service/costly_reads.hpp"
#include "server/service/exact_replies.hpp"
#include "server/service/json.hpp"
#include "server/service/misses.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

// max_version and no_splitk: what the caller's compiler can take.
class CompilerLimits {
 public:
  CompilerLimits(Store* store, const Params& params, Query& query, Op op, DataType type)
      : context_{query.kernels, query.device.arch, op, type},
        max_version_(params.integer("max_version", 1, kNamedVersion)),
        no_splitk_(params.flag("no_splitk")) {
    if (no_splitk_ && store != nullptr)
      runner_fields_ = store->catalog()->runner_fields(context_, query.build);
    // An automatic config may split, and a library that knows only the first versions refuses it.
    query.without_automatic = max_version_ || no_splitk_;
    if (max_version_ || no_splitk_)
      query.accepts = [this](const std::string& perfconfig) { return accepts(perfconfig); };
  }
  CompilerLimits(const CompilerLimits&) = delete;
  CompilerLimits& operator=(const CompilerLimits&) = delete;

  std::string spell(const std::string& perfconfig) const {
    return max_version_ ? spelling_up_to(*max_version_, perfconfig, context_).value_or(perfconfig)
                        : perfconfig;
  }

  const ConfigContext& context() const { return context_; }

  std::optional<size_t> omitted() const {
    return max_version_ ? std::optional(too_new_.size()) : std::nullopt;
  }

 private:
  bool accepts(const std::string& perfconfig) {
    try {
      if (no_splitk_ && split_factor(parse_perfconfig(perfconfig, context_), runner_fields_) != 1)
        return false;
      if (!max_version_ || spelling_up_to(*max_version_, perfconfig, context_)) return true;
      too_new_.insert(perfconfig);
      return false;
    } catch (const InputError&) {
      return false;  // Another arch's config, which means nothing on this one.
    }
  }

  ConfigContext context_;
  std::optional<int64_t> max_version_;
  bool no_splitk_;
  std::vector<std::string> runner_fields_;
  std::set<std::string> too_new_;
};

std::string note_on_candidates(const std::vector<std::string>& candidates, const ConfigContext& context) {
  const std::string note = fmt::format(" (only the {} given candidates may be offered", candidates.size());
  try {
    for (const std::string& candidate : candidates) parse_perfconfig(candidate, context);
  } catch (const InputError& error) {
    return fmt::format("{}; {})", note, error.what());
  }
  return note + ')';
}

ServiceError no_answer(const Query& query, Op op, const Problem* problem, const CompilerLimits& compiler) {
  std::string cause =
      fmt::format("kernel set {} has no usable {} result of that type for {}; sweep or import some",
                  excerpt(query.kernels), to_string(op), excerpt(query.device.arch));
  if (query.kernels == kBuiltinKernels) {
    if (!target_for(query.device))
      cause = fmt::format("the built-in kernels do not run on {}", excerpt(query.device.arch));
    if (problem != nullptr) cause = why_declined(*problem).value_or(cause);
    if (is_named(op))
      cause += ", and give its kernel set as --kernels (source, if it was swept with --kernel)";
  }
  if (compiler.omitted() > 0)
    cause += fmt::format(" ({} configs are too new for max_version)", *compiler.omitted());
  if (query.candidates) {
    cause += note_on_candidates(*query.candidates, compiler.context());
  } else if (problem != nullptr && query.kernels != kBuiltinKernels) {
    cause +=
        " (a config that was wrong, or that the measured problems around this one rule out, is not offered)";
  }
  return {404, cause};
}

// These replies are written directly, as building a JSON tree would cost more than finding the answer.
std::string provenance_members(const Query& query, const Provenance& from, bool applies,
                               const CompilerLimits& compiler) {
  const DeviceKey& device = from.device;
  return fmt::format(
      R"("applies":"{}","match":"{}","stale":{},"kernels":{},"build":{},"device":{{"arch":{},"cus":{},"chiplets":{},"name":{}}}{})",
      applies_word(applies), to_string(from.match), from.stale, json_string(query.kernels),
      from.build.empty() ? "null" : json_string(from.build), json_string(device.arch), device.cus,
      device.chiplets, json_string(device.name),
      compiler.omitted() ? fmt::format(R"(,"omitted":{})", *compiler.omitted()) : "");
}

std::string number_or_null(std::optional<double> value) {
  return value && std::isfinite(*value) ? fmt::format("{}", *value) : "null";
}

enum class Wanted { any_answer, only_measured };

// With `only_measured` the reply may be empty, and then the query is not counted.
std::string best_reply(Service& service, Store* store, const Params& params, Query query,
                       const Problem& problem, Wanted wanted = Wanted::any_answer) {
  CompilerLimits compiler(store, params, query, op_of(problem), input_type(problem));
  const auto answer = wanted == Wanted::only_measured ? service.selector().measured(store, query, problem)
                                                      : service.selector().best(store, query, problem);
  if (!answer && wanted == Wanted::only_measured) return {};
  service.part<Misses>().count(query, problem, answer ? std::optional(answer->from.match) : std::nullopt);
  if (!answer) throw no_answer(query, op_of(problem), &problem, compiler);
  const StatedWork work =
      store != nullptr && answer->nanoseconds && is_named(op_of(problem))
          ? stated_work(*store, {query.kernels, answer->from.build, answer->from.device}, problem)
          : StatedWork();
  const Rates rates(problem, work, answer->nanoseconds);
  const std::string config = config_json(answer->fields);
  return fmt::format(R"({{"perfconfig":{},{}"nanoseconds":{},"tflops":{},{}{}}})",
                     json_string(compiler.spell(answer->perfconfig)),
                     config.empty() ? "" : fmt::format(R"("config":{},)", config),
                     number_or_null(answer->nanoseconds), number_or_null(rates.tflops),
                     rates.gigabytes_per_second ? fmt::format(R"("gigabytes_per_second":{},)",
                                                              number_or_null(rates.gigabytes_per_second))
                                                : "",
                     provenance_members(query, answer->from, answer->applies, compiler));
}

// If several devices match, the one with the most measurements answers. Measuring other problems can change
// which that is, so such a reply must not be cached.
bool fits_one_device(Store& store, const Query& query, Op op) {
  const auto catalog = store.catalog();
  const std::vector<SourceList> devices = own_sources(store, *catalog, query, op);
  // Replies are kept under the problem's text on the query's arch, which results under a product's name may
  // not share.
  return devices.size() == 1 && std::ranges::all_of(devices.front(), [&](const Source& source) {
           return source.series->setup.device.arch == query.device.arch;
         });
}

std::optional<Response> measured_best(Service& service, const Request& request) {
  ExactReplies::Lookup lookup = service.part<ExactReplies>().find(request.params);
  if (lookup.reply) {
    service.part<Misses>().count_exact();
    return Response{.body = std::move(*lookup.reply)};
  }
  const Problem problem = read_field(request.params, "problem", parse_problem);
  const StoreLease store = service.store_if_any();
  const Query query = read_query(request.params);
  std::string reply = best_reply(service, store.get(), request.params, query, problem, Wanted::only_measured);
  if (reply.empty()) return std::nullopt;
  reply += '\n';
  // Changes are reported under the stored text, so a reply that rests on a synonym's results would go stale.
  if (store && synonyms_of(problem).empty() && fits_one_device(*store, query, op_of(problem))) {
    service.part<ExactReplies>().keep(std::move(lookup), to_string(on_arch(problem, query.device.arch)),
                                      reply);
  }
  return Response{.body = std::move(reply)};
}

Response get_best(Service& service, const Request& request) {
  // Over HTTP, that was tried before the request was queued.
  if (service.options().daemon && !request.abandoned.stop_possible()) {
    if (std::optional<Response> measured = measured_best(service, request)) return std::move(*measured);
  }
  const Problem problem = read_field(request.params, "problem", parse_problem);
  const StoreLease store = service.store_if_any();
  return {.body =
              best_reply(service, store.get(), request.params, read_query(request.params), problem) + '\n'};
}

// The parameters that every lookup takes, then `others`.
ParameterNames lookup_and(const ParameterNames& others) {
  ParameterNames names = device_and({"kernels", "build", "no_merge", "max_version", "no_splitk"});
  names.insert(names.end(), others.begin(), others.end());
  return names;
}

ParameterNames list_parameters() { return lookup_and({"problem", "op", "dtype", "size", "cover"}); }

Response post_best(Service& service, const Request& request) {
  const json body = parse_json_object(request.body);
  const Params params = body_params(request, body, lookup_and({}), {"problems", "candidates"});
  const std::vector<Problem> problems = problems_in_body(body);
  const Query query = query_with_candidates(params, body, problems.size());
  const StoreLease store = service.store_if_any();
  std::string results;
  for (const Problem& problem : problems) {
    if (request.abandoned.stop_requested()) throw Interrupted();
    if (!results.empty()) results += ',';
    try {
      results += best_reply(service, store.get(), params, query, problem);
    } catch (const ServiceError& error) {
      results += fmt::format(R"({{"perfconfig":null,"detail":{}}})", json_string(error.what()));
    }
  }
  return {.body = fmt::format("{{\"results\":[{}]}}\n", results)};
}

Response make_list(Service& service, const Params& params, Query query, const CoverSolver& solve_cover) {
  constexpr int64_t kLongestRanking = 10'000;
  const auto problem =
      params.text("problem") ? std::optional(read_field(params, "problem", parse_problem)) : std::nullopt;
  const Op op = problem ? op_of(*problem) : read_op(params, query.kernels);
  const StoreLease store = service.store_if_any();
  const DataType type = problem ? input_type(*problem) : read_input_type(params, op, store.get(), query);
  const auto size = params.integer("size", 1, kLongestRanking);
  const auto cover = params.real("cover", 0.01, 1);
  if (cover && problem) throw InputError("cover: it takes op and dtype, not a problem");

  CompilerLimits compiler(store.get(), params, query, op, type);
  std::optional<ConfigList> list;
  if (problem) {
    list = service.selector().ranked(store.get(), query, *problem, size.value_or(kDefaultListSize));
    service.part<Misses>().count(query, *problem, list ? std::optional(list->from.match) : std::nullopt);
  } else if (cover) {
    if (store) list = cover_list(*store, query, op, type, *cover, solve_cover);
    if (list && size && std::ssize(list->perfconfigs) > *size) list->perfconfigs.resize(*size);
  } else {
    list = service.selector().quick_tune(store.get(), query, op, type, size.value_or(kDefaultListSize));
  }
  if (!list) throw no_answer(query, op, problem ? &*problem : nullptr, compiler);
  std::vector<std::string> perfconfigs;
  std::vector<std::string> configs;
  for (const std::string& perfconfig : list->perfconfigs) {
    perfconfigs.push_back(json_string(compiler.spell(perfconfig)));
    const std::string config =
        config_json(fields_of(store.get(), perfconfig, compiler.context(), list->from));
    configs.push_back(config.empty() ? "null" : config);
  }
  return {.body = fmt::format("{{\"perfconfigs\":[{}],\"configs\":[{}],{}}}\n", fmt::join(perfconfigs, ","),
                              fmt::join(configs, ","),
                              provenance_members(query, list->from, list->applies, compiler))};
}

Response list_reply(Service& service, const Request& request, const Params& params, const Query& query) {
  const auto make = [&] { return make_list(service, params, query, cover_solver_for(request)); };
  return params.text("cover") ? costly_read(service, request, Cost::computation, make) : make();
}

Response get_quick_tune(Service& service, const Request& request) {
  return list_reply(service, request, request.params, read_query(request.params));
}

Response post_quick_tune(Service& service, const Request& request) {
  const json body = parse_json_object(request.body);
  const Params params = body_params(request, body, list_parameters(), {"candidates"});
  return list_reply(service, request, params, query_with_candidates(params, body, 1));
}

const AddRoute kGetBest({.method = "GET",
                         .path = "/v1/best",
                         .handler = get_best,
                         .parameters = lookup_and({"problem"}),
                         .quick_handler = measured_best});
const AddRoute kPostBest(
    {.method = "POST", .path = "/v1/best", .handler = post_best, .parameters = lookup_and({})});
const AddRoute kQuickTune(
    {.method = "GET", .path = "/v1/quick-tune", .handler = get_quick_tune, .parameters = list_parameters()});
const AddRoute kPostQuickTune({.method = "POST",
                               .path = "/v1/quick-tune",
                               .handler = post_quick_tune,
                               .parameters = list_parameters()});
const AddDaemonStart kCountMisses([](Service& service) { service.part<Misses>(); });

}  // namespace
}  // namespace tiletune
