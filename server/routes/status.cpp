// The daemon's own state: health, metrics and devices.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "kernels/runtime/device.hpp"
#include "server/service/attached_devices.hpp"
#include "server/service/costly_reads.hpp"
#include "server/service/json.hpp"

namespace tiletune {
namespace {

using nlohmann::json;

Response get_health(Service& service, const Request& /*request*/) {
  try {
    service.store_if_any();
  } catch (const StorageError& error) {
    throw ServiceError(503, error.what());
  }
  return {.body = R"({"status":"ok","version":")" TILETUNE_VERSION "\"}\n"};
}

std::optional<Response> quick_health(Service& service, const Request& request) {
  return get_health(service, request);
}

std::string gauge(std::string_view name, std::string_view help, int64_t value) {
  return fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n{0} {2}\n", name, help, value);
}

Response get_metrics(Service& service, const Request& /*request*/) {
  int64_t measurements = 0;
  if (const StoreLease store = service.store_if_any()) {
    const auto catalog = store->catalog();
    for (const History& history : catalog->histories) measurements += store->count_measurements(history);
  }
  std::error_code error;
  const auto bytes = std::filesystem::file_size(service.options().database, error);
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = service.metrics() +
                  gauge("tiletune_stored_measurements", "Measurements in the database.", measurements) +
                  gauge("tiletune_database_bytes", "The size of the database's file.",
                        error ? 0 : static_cast<int64_t>(bytes))};
}

// Loading the GPU runtimes is slow, and what they see does not change.
struct Discovery final : ServicePart {
  explicit Discovery(Service& /*service*/) {}
  std::vector<RuntimeReport> reports = discover_devices();
};

json measured_devices(Service& service) {
  json measured = json::array();
  const StoreLease store = service.store_if_any();
  if (!store) return measured;
  const auto catalog = store->catalog();
  for (const History& history : catalog->histories) {
    json entry = device_json(history.device);
    entry.update({{"kernels", history.kernels},
                  {"op", to_string(history.op)},
                  {"dtypes", store->answered_types(history)},
                  {"measurements", store->count_measurements(history)}});
    measured.push_back(std::move(entry));
  }
  return measured;
}

Response get_devices(Service& service, const Request& /*request*/) {
  const auto attached = service.part<AttachedDevices>().all();
  json devices = json::array();
  json unusable = json::array();
  for (const auto& [id, device] : attached) {
    json entry = device_json(device.key);
    entry.update({{"id", id}, {"attached", true}, {"kernels", device.kernels}, {"build", device.build}});
    devices.push_back(std::move(entry));
  }
  for (const RuntimeReport& report : service.part<Discovery>().reports) {
    if (report.devices.empty())
      unusable.push_back({{"runtime", report.runtime}, {"reason", report.why_unusable}});
    for (const DeviceInfo& info : report.devices) {
      const auto known = attached.find(info.id);
      if (known == attached.end())
        devices.emplace_back(device_json(info.key())).update({{"id", info.id}, {"attached", false}});
      json& entry =
          known == attached.end() ? devices.back() : devices.at(std::distance(attached.begin(), known));
      entry.update({{"target", info.target_name}, {"uuid", info.uuid}, {"memory_bytes", info.memory_bytes}});
    }
  }
  return json_response(
      {{"devices", devices}, {"unusable", unusable}, {"measured", measured_devices(service)}});
}

const AddRoute kHealth(
    {.method = "GET", .path = "/healthz", .handler = get_health, .quick_handler = quick_health});
const AddRoute kMetrics({.method = "GET", .path = "/metrics", .handler = get_metrics});
const AddRoute kDevices({.method = "GET",
                         .path = "/v1/devices",
                         .handler = costly<Cost::listing, get_devices>});

}  // namespace
}  // namespace tiletune
