#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

// The field's value, as JSON text.
std::string value_json(const ConfigField& field);
// A reply's `config` member, as JSON text. It is empty if the fields are unknown.
std::string config_json(const std::vector<ConfigField>& fields);
std::string_view applies_word(bool is_known_to_apply);
// Adds `applies`, and `config` unless it is empty, to an object that has a perfconfig.
nlohmann::json with_config(nlohmann::json object, const std::string& config, bool is_known_to_apply);
// The same for a config that was measured under this setup.
nlohmann::json with_config(nlohmann::json object, Store& store, const Setup& setup, Op op, DataType type,
                           bool is_known_to_apply);

// The parameters that name a device, then `others`.
ParameterNames device_and(ParameterNames others);

// Reads arch, cus, chiplets, name, kernels, build and no_merge.
Query read_query(const Params& params);

// Null in place of an absent number or an empty text.
nlohmann::json or_null(const std::string& text);
nlohmann::json or_null(const std::optional<double>& value);

}  // namespace tiletune
