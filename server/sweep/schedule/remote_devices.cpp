#include "server/sweep/schedule/remote_devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "server/service/json.hpp"

namespace tiletune::sweep {

using nlohmann::json;

json devices_json(const std::vector<RemoteDevice>& devices) {
  json list = json::array();
  for (const RemoteDevice& device : devices) {
    list.emplace_back(device_json(device.key))
        .update({{"kernels", device.kernels}, {"builds", device.builds}});
  }
  return list;
}

std::vector<RemoteDevice> read_devices(const json& list) {
  constexpr size_t kMostDevices = 1024;
  const auto is_object = [](const json& entry) { return entry.is_object(); };
  if (!list.is_array() || list.size() > kMostDevices || !std::all_of(list.begin(), list.end(), is_object))
    throw InputError(fmt::format("devices: expected a list of at most {} objects", kMostDevices));
  std::vector<RemoteDevice> devices;
  for (json entry : list) {
    std::set<std::string> builds = text_set_in(entry, "builds");
    entry.erase("builds");
    for (const auto& [name, value] : entry.items())
      check_parameter_name(name, device_and({"kernels", "builds"}));
    const Query query = read_query(scalar_fields(entry));
    devices.push_back({query.kernels, query.device, std::move(builds)});
  }
  return devices;
}

std::set<std::string> text_set_in(const json& object, const char* name) {
  const json list = object.value(name, json::array());
  if (!list.is_array() ||
      !std::all_of(list.begin(), list.end(), [](const json& one) { return one.is_string(); }))
    throw InputError(fmt::format("{}: expected a list of strings", name));
  return list.get<std::set<std::string>>();
}

}  // namespace tiletune::sweep
