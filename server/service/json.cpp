#include "server/service/json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <variant>

#include "base/text.hpp"
#include "server/service/limits.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

// Checks the limits before parsing, since parsed JSON is many times the size of its text.
void check_json_limits(std::string_view text) {
  int depth = 0;
  int values = 0;
  bool in_string = false;
  for (size_t index = 0; index < text.size(); ++index) {
    const char letter = text[index];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      index += letter == '\\' ? 1 : 0;
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if (letter == '[' || letter == '{' || letter == ',') {
      depth += letter == ',' ? 0 : 1;
      if (depth > limits::kJsonDepth)
        throw InputError(fmt::format("the body's JSON is nested more than {} deep", limits::kJsonDepth));
      if (++values > limits::kJsonValues)
        throw InputError(fmt::format("the body's JSON has more than {} values", limits::kJsonValues));
    }
  }
}

std::string_view title_of(int status) {
  switch (status) {
    case 400:
      return "Bad Request";
    case 401:
      return "Unauthorized";
    case 403:
      return "Forbidden";
    case 404:
      return "Not Found";
    case 405:
      return "Method Not Allowed";
    case 408:
      return "Request Timeout";
    case 409:
      return "Conflict";
    case 413:
      return "Content Too Large";
    case 414:
      return "URI Too Long";
    case 415:
      return "Unsupported Media Type";
    case 429:
      return "Too Many Requests";
    case 431:
      return "Request Header Fields Too Large";
    case 503:
      return "Service Unavailable";
    default:
      return status < 500 ? "Request Refused" : "Internal Server Error";
  }
}

}  // namespace

json parse_json_object(std::string_view body) {
  check_json_limits(body);
  json parsed;
  try {
    parsed = json::parse(body);
  } catch (const json::exception& error) {
    constexpr size_t kLongestCause = 200;
    const std::string_view cause = error.what();
    throw InputError(
        fmt::format("the body is not JSON: {}", cause.substr(cause.find("] ") + 2, kLongestCause)));
  }
  if (!parsed.is_object())
    throw InputError(fmt::format("the body must be a JSON object, not {}", parsed.type_name()));
  return parsed;
}

Response json_response(const json& body, int status) {
  return {.status = status, .body = body.dump(-1, ' ', false, json::error_handler_t::replace) + "\n"};
}

std::string json_string(std::string_view text) {
  // An exact answer has dozens of plain names, and the library's escaping would double its cost.
  const auto is_plain = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  };
  if (std::ranges::all_of(text, is_plain)) return fmt::format("\"{}\"", text);
  return json(text).dump(-1, ' ', false, json::error_handler_t::replace);
}

Response problem_response(int status, std::string_view detail) {
  Response response =
      json_response({{"title", title_of(status)}, {"status", status}, {"detail", detail}}, status);
  response.content_type = "application/problem+json";
  return response;
}

Params scalar_fields(const json& object) {
  Params params;
  for (const auto& [name, value] : object.items()) {
    if (value.is_string()) params[name] = value.get<std::string>();
    if (value.is_number() || value.is_boolean()) params[name] = value.dump();
  }
  return params;
}

json device_json(const DeviceKey& device) {
  return {{"arch", device.arch}, {"cus", device.cus}, {"chiplets", device.chiplets}, {"name", device.name}};
}

std::string value_json(const ConfigField& field) {
  if (const auto* word = std::get_if<std::string>(&field.value)) return json_string(*word);
  if (const auto* decimal = std::get_if<double>(&field.value)) return json(*decimal).dump();
  if (const auto* boolean = std::get_if<bool>(&field.value)) return *boolean ? "true" : "false";
  return field.text();
}

std::string config_json(const std::vector<ConfigField>& fields) {
  std::string text;
  for (const ConfigField& field : fields)
    text += fmt::format("{}{}:{}", text.empty() ? '{' : ',', json_string(field.name), value_json(field));
  return text.empty() ? text : text + '}';
}

std::string_view applies_word(bool is_known_to_apply) { return is_known_to_apply ? "known" : "unknown"; }

json with_config(json object, const std::string& config, bool is_known_to_apply) {
  if (object.at("perfconfig").is_null()) return object;
  object["applies"] = applies_word(is_known_to_apply);
  if (!config.empty()) object["config"] = json::parse(config);
  return object;
}

json with_config(json object, Store& store, const Setup& setup, Op op, DataType type,
                 bool is_known_to_apply) {
  const std::vector<ConfigField> fields =
      fields_of(&store, object.at("perfconfig").get<std::string>(),
                {setup.kernels, setup.device.arch, op, type}, {.device = setup.device, .build = setup.build});
  return with_config(std::move(object), config_json(fields), is_known_to_apply);
}

ParameterNames device_and(ParameterNames others) {
  others.insert(others.begin(), {"arch", "cus", "chiplets", "name"});
  return others;
}

Query read_query(const Params& params) {
  constexpr int kMostUnits = 1'000'000;
  Query query{.kernels = params.text("kernels").value_or(std::string(kBuiltinKernels)),
              .device = asked_device(params.required("arch"),
                                     static_cast<int>(params.integer("cus", 0, kMostUnits).value_or(0)),
                                     static_cast<int>(params.integer("chiplets", 0, kMostUnits).value_or(0)),
                                     params.text("name").value_or("")),
              .build = params.text("build").value_or(""),
              .merge = !params.flag("no_merge")};
  if (query.device.arch.empty())
    throw InputError(fmt::format("arch: {} names no arch", excerpt(params.required("arch"))));
  return query;
}

nlohmann::json or_null(const std::string& text) {
  return text.empty() ? nlohmann::json() : nlohmann::json(text);
}
nlohmann::json or_null(const std::optional<double>& value) {
  return value ? nlohmann::json(*value) : nlohmann::json();
}

}  // namespace tiletune
