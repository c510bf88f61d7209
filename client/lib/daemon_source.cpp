#include "client/lib/daemon_source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "client/remote/remote.hpp"

namespace tiletune {
namespace {

using Json = nlohmann::ordered_json;  // A config's fields have an order.

constexpr auto kDaemonTimeout = std::chrono::seconds(2);
// How long to skip a daemon that did not answer, so that a model's hundreds of shapes do not each time out.
constexpr auto kDaemonRest = std::chrono::seconds(30);

// JSON does not keep the spelling of a decimal or a boolean, so those are found again in the perfconfig.
std::vector<ConfigField> fields_in(const Json& config, const std::string& perfconfig) {
  const std::vector<ConfigField> spelled = user_config_fields(perfconfig);
  std::vector<ConfigField> fields;
  for (const auto& [name, value] : config.items()) {
    ConfigField field{.name = name};
    if (value.is_number_integer()) {
      field.value = value.get<int64_t>();
    } else if (spelled.size() == config.size() && !spelled[fields.size()].spelling.empty() &&
               !value.is_string()) {
      field.value = spelled[fields.size()].value;
      field.spelling = spelled[fields.size()].spelling;
    } else {
      field.value = value.is_string() ? value.get<std::string>() : value.dump();
    }
    fields.push_back(std::move(field));
  }
  return fields;
}

// The requests of one lookup.
class DaemonLookup {
 public:
  DaemonLookup(const std::string& url, const Query& query, const Problem& problem)
      : url_(url),
        query_(query),
        problem_(to_string(problem)),
        context_(context_of(query.kernels, query.device.arch, problem)),
        params_{{"kernels", query.kernels},
                {"arch", query.device.product.empty() ? query.device.arch : query.device.product},
                {"cus", std::to_string(query.device.cus)},
                {"chiplets", std::to_string(query.device.chiplets)},
                {"name", query.device.name}} {
    if (!query.build.empty()) params_["build"] = query.build;
  }

  std::optional<Choice> best() {
    std::optional<Json> reply = query_.candidates ? best_candidate() : std::nullopt;
    params_["problem"] = problem_;
    if (!reply) reply = body_of(send({.path = "/v1/best", .params = params_}));
    if (const auto perfconfig = if_allowed(reply->at("perfconfig"))) {
      Choice choice = choice_of(*perfconfig, *reply);
      // The first release's replies have neither of these.
      choice.applies = reply->contains("applies") ? reply->at("applies") == "known"
                                                  : choice.applies || choice.match == to_string(Match::exact);
      if (const Json config = reply->value("config", Json()); config.is_object())
        choice.fields = fields_in(config, *perfconfig);
      return choice;
    }
    params_["size"] = "10000";  // The most that a daemon takes.
    const Json ranked = body_of(send({.path = "/v1/quick-tune", .params = params_}));
    for (const Json& entry : ranked.at("perfconfigs")) {
      if (const auto perfconfig = if_allowed(entry)) return choice_of(*perfconfig, ranked);
    }
    if (query_.candidates)
      throw std::runtime_error(url_ + " is too old to take candidates, and lists none of them");
    return std::nullopt;
  }

 private:
  // Gives none from a daemon of the first release, which refuses `candidates`.
  std::optional<Json> best_candidate() const {
    const Json body{{"problems", Json::array({problem_})}, {"candidates", *query_.candidates}};
    const Response response = send({.method = "POST",
                                    .path = "/v1/best",
                                    .params = params_,
                                    .body = body.dump(-1, ' ', false, Json::error_handler_t::replace)});
    if (response.status == 400) return std::nullopt;
    Json result = body_of(response).at("results").at(0);
    if (result.at("perfconfig").is_null())
      throw NoAnswer(fmt::format("{} answered: {}", url_, result.value("detail", "")));
    return result;
  }

  Response send(const Request& request) const { return call_daemon_until(deadline_, url_, request); }

  Json body_of(const Response& response) const {
    Json reply = Json::parse(response.body, nullptr, false);
    if (response.status == 200 && reply.is_object()) return reply;
    const std::string detail = reply.is_object() ? reply.value("detail", "") : "that is not tiletune";
    const std::string cause = fmt::format("{} answered {}: {}", url_, response.status, detail);
    // A 404 may also be for a wrong URL, or for an arch that an older daemon does not know.
    if (response.status == 404 && detail.find("has no usable") != std::string::npos) throw NoAnswer(cause);
    throw std::runtime_error(cause);
  }

  // The config as the caller spells it.
  std::optional<std::string> if_allowed(const std::string& perfconfig) {
    if (query_.accepts && !query_.accepts(perfconfig)) return std::nullopt;
    if (!query_.candidates || std::ranges::count(*query_.candidates, perfconfig) > 0) return perfconfig;
    if (spellings_.empty()) {
      for (const std::string& candidate : *query_.candidates)
        spellings_.emplace(canonical(candidate), candidate);
    }
    const auto found = spellings_.find(canonical(perfconfig));
    return found != spellings_.end() ? std::optional(found->second) : std::nullopt;
  }

  std::string canonical(const std::string& perfconfig) const {
    return is_readable(perfconfig, context_) ? canonical_perfconfig(perfconfig, context_) : perfconfig;
  }

  Choice choice_of(const std::string& perfconfig, const Json& reply) const {
    const Json build = reply.value("build", Json());
    return {.perfconfig = perfconfig,
            .match = reply.at("match"),
            .stale = reply.at("stale"),
            .build = build.is_string() ? build.get<std::string>() : "",
            .applies = query_.candidates || query_.kernels == kBuiltinKernels,
            .fields = config_fields(perfconfig, context_)};
  }

  const std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::now() + kDaemonTimeout;
  const std::string& url_;
  const Query& query_;
  const std::string problem_;
  const ConfigContext context_;
  Params params_;
  std::map<std::string, std::string> spellings_;  // The candidates, by their canonical text.
};

}  // namespace

std::optional<Choice> DaemonSource::best(const std::string& url, const Query& query, const Problem& problem) {
  {
    const std::lock_guard lock(mutex_);
    if (url == silent_url_ && std::chrono::steady_clock::now() < silent_until_)
      throw std::runtime_error(silence_);
  }
  try {
    return DaemonLookup(url, query, problem).best();
  } catch (const ServiceError& error) {
    const std::lock_guard lock(mutex_);
    silent_url_ = url;
    silence_ = error.what();
    silent_until_ = std::chrono::steady_clock::now() + kDaemonRest;
    throw;
  }
}

}  // namespace tiletune
