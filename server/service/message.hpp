#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace tiletune {

using ParameterNames = std::vector<std::string_view>;

// Throws InputError unless `name` is known: ignoring a misspelled `no_splitk` or `dry_run` would do harm.
void check_parameter_name(std::string_view name, const ParameterNames& known);

// A request's parameters. The typed readers throw InputError, naming the parameter.
class Params : public std::map<std::string, std::string, std::less<>> {
 public:
  using map::map;

  std::optional<std::string> text(std::string_view name) const;
  const std::string& required(std::string_view name) const;
  std::optional<int64_t> integer(std::string_view name, int64_t least, int64_t most) const;
  std::optional<double> real(std::string_view name, double least, double most) const;
  bool flag(std::string_view name, bool otherwise = false) const;
};

// The newest database schema that the client reads. It is a header because an earlier release's daemon
// refuses a parameter that it does not know.
inline constexpr const char* kSchemaHeader = "Tiletune-Schema";

// The same whether it came over HTTP or from a command in this process.
struct Request {
  std::string method = "GET";
  std::string path;
  Params params;  // From the query string and the path's `{name}` parts.
  std::string body;
  std::filesystem::path body_file;  // In place of `body`, for a route with Body::file.
  std::string schema;               // The value of kSchemaHeader.
  std::stop_token abandoned;        // Over HTTP, it is stopped once the client has gone.
};

using Sink = std::function<void(std::string_view)>;

struct Response {
  int status = 200;
  std::string content_type = "application/json";
  std::string body;
  // In place of `body`, for a large reply. It runs after the handler has returned, so check the input first.
  std::function<void(const Sink&)> stream;
};

// Becomes an application/problem+json reply. InputError is 400, and any other exception 500.
class ServiceError : public std::runtime_error {
 public:
  ServiceError(int status, const std::string& detail) : std::runtime_error(detail), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

Response problem_response(int status, std::string_view detail);

}  // namespace tiletune
