#pragma once

#include <nlohmann/json_fwd.hpp>
#include <set>
#include <string>
#include <vector>

#include "schemas/device_key.hpp"

namespace tiletune::sweep {

// A device on another machine, which tunes for this service with `sweep --here`.
struct RemoteDevice {
  std::string kernels;
  DeviceKey key;
  std::set<std::string> builds;  // Its operations may have different ones.

  auto operator<=>(const RemoteDevice&) const = default;
};

// Convert to and from a request's `devices`. Throws InputError.
nlohmann::json devices_json(const std::vector<RemoteDevice>& devices);
std::vector<RemoteDevice> read_devices(const nlohmann::json& list);

// An object's list of strings, which may be absent. Throws InputError, naming it.
std::set<std::string> text_set_in(const nlohmann::json& object, const char* name);

}  // namespace tiletune::sweep
