#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "db/select/select.hpp"
#include "server/service/message.hpp"

namespace tiletune {

// A request's body, which must be an object of bounded depth. Throws InputError.
nlohmann::json parse_json_object(std::string_view body);

// Bytes that are not UTF-8 become U+FFFD.
Response json_response(const nlohmann::json& body, int status = 200);

// The text as a JSON string, quotes included.
std::string json_string(std::string_view text);

// An object's strings, numbers and booleans, so that a body is read and checked like a query string.
Params scalar_fields(const nlohmann::json& object);

nlohmann::json device_json(const DeviceKey& device);

// The parameters that name a device, then `others`.
ParameterNames device_and(ParameterNames others);

// Reads arch, cus, chiplets, name, kernels, build and no_merge.
Query read_query(const Params& params);

// Null in place of an absent number or an empty text.
nlohmann::json or_null(const std::string& text);
nlohmann::json or_null(const std::optional<double>& value);

}  // namespace tiletune
