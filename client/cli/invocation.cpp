#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "client/cli/command.hpp"
#include "client/remote/remote.hpp"
#include "server/service/service.hpp"

namespace tiletune {
namespace {

[[noreturn]] void throw_refusal(const Response& response) {
  const auto body = nlohmann::json::parse(response.body, nullptr, false);
  const bool is_ours = body.is_object() && body.contains("detail") && body["detail"].is_string();
  const std::string detail = is_ours ? body["detail"].get<std::string>()
                                     : fmt::format("the server answered with status {}", response.status);
  if (response.status == 400 || response.status == 413) throw InputError(detail);
  throw ServiceError(response.status, detail);
}

}  // namespace

Invocation::Invocation(Arguments arguments) : arguments_(std::move(arguments)) {}
Invocation::~Invocation() = default;

bool Invocation::has(std::string_view option) const { return arguments_.contains(option); }

std::optional<std::string> Invocation::value(std::string_view option) const {
  const auto found = arguments_.find(option);
  return found == arguments_.end() || found->second.empty() ? std::nullopt
                                                            : std::optional(found->second.back());
}

std::vector<std::string> Invocation::values(std::string_view option) const {
  const auto found = arguments_.find(option);
  return found == arguments_.end() ? std::vector<std::string>{} : found->second;
}

Params Invocation::params() const {
  Params params;
  for (const auto& [option, given] : arguments_) {
    const bool is_local = option == "--" || option == "--db" || option == "--server" ||
                          option == "--token-file" || option == "--json";
    if (!option.starts_with("--") || is_local || given.size() != 1) continue;
    std::string name = option.substr(2);
    std::ranges::replace(name, '-', '_');
    params[name] = given.front();
  }
  return params;
}

std::optional<std::string> Invocation::server() const {
  if (has("--server")) return value("--server");
  const std::string named(environment_variable("TILETUNE_SERVER"));
  return has("--db") || named.empty() ? std::nullopt : std::optional(named);
}

std::filesystem::path Invocation::database() const {
  const auto named = value("--db");
  if (named && named->empty()) throw InputError("--db is empty");
  return named ? std::filesystem::path(*named) : default_database_path();
}

std::string Invocation::token() {
  const std::string file =
      value("--token-file").value_or(std::string(environment_variable("TILETUNE_TOKEN_FILE")));
  if (!unrepeatable_token_.empty() || (file.empty() && !has("--token-file"))) return unrepeatable_token_;
  std::string token = read_token_file(file);
  std::error_code ignored;
  if (std::filesystem::is_other(file, ignored)) unrepeatable_token_ = token;
  return token;
}

Service& Invocation::local_service() {
  if (!service_) {
    service_ = std::make_unique<Service>(ServiceOptions{.database = database(),
                                                        .devices = values("--device"),
                                                        .runners = values("--runner"),
                                                        .descriptions = values("--kernel")});
  }
  return *service_;
}

Response Invocation::call(const Request& request, const Sink& sink) {
  const auto url = server();
  Response response = url ? call_daemon(*url, token(), request, sink) : local_service().handle(request);
  if (response.status >= 300) throw_refusal(response);
  if (const auto stream = std::exchange(response.stream, nullptr)) {
    stream(sink ? sink : [&](std::string_view data) { response.body += data; });
  } else if (sink && !response.body.empty()) {
    sink(std::exchange(response.body, ""));
  }
  return response;
}

void Invocation::download(const Request& request, const std::filesystem::path& path) {
  replace_file_with(path, [&](const std::filesystem::path& partial) {
    std::ofstream file(partial, std::ios::binary);
    if (file) call(request, [&](std::string_view data) { file << data; });
    file.close();
    if (!file)
      throw std::runtime_error(fmt::format("cannot write {}; check its folder and disk", path.string()));
  });
}

bool Invocation::print_if_json(const Response& response) const {
  if (has("--json")) fmt::print("{}", response.body);
  return has("--json");
}

}  // namespace tiletune
