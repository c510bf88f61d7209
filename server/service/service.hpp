#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <typeindex>
#include <vector>

#include "db/select/select.hpp"
#include "db/store/store.hpp"
#include "server/service/route.hpp"

namespace tiletune {

struct ServiceOptions {
  std::filesystem::path database;
  bool read_only = false;
  bool daemon = false;               // False in a command's own process, which never starts queued sweeps.
  std::vector<std::string> devices;  // As given to --device.
  std::vector<std::string> runners;  // As given to --runner.
  std::vector<std::string> descriptions;  // As given to --kernel.
};

// State that lives as long as the service, such as the sweep scheduler. See Service::part.
class ServicePart {
 public:
  virtual ~ServicePart() = default;
  // Ends the part's threads and child processes. Every part is stopped before any is destroyed.
  virtual void stop() {}
  // Appends lines in Prometheus' text format.
  virtual void write_metrics(std::string& /*text*/) {}
};

// A connection borrowed from the service's pool, and returned when this is destroyed.
using StoreLease = std::unique_ptr<Store, std::function<void(Store*)>>;

// Everything that the daemon does, without the network. It is thread-safe.
class Service {
 public:
  explicit Service(ServiceOptions options);
  ~Service();

  // Never throws: a failure is a reply.
  Response handle(Request request);

  // The same, for a request whose route is already found.
  Response handle(const Route& route, const Request& request);
  // The reply of the route's `quick_handler`, if it has one.
  std::optional<Response> handle_if_quick(const Route& route, const Request& request);

  const ServiceOptions& options() const;
  // Throws sql::LostDatabase while the file is gone. A daemon opens the file that replaces it.
  StoreLease store();
  // Null if the database does not exist yet. For queries, which must not create it.
  StoreLease store_if_any();
  // Use it only while holding a lease, if there is a database: a new file gets a new selector.
  const Selector& selector() const;
  // How often the database was replaced. What a part has derived from an earlier file is void.
  uint64_t reopenings() const;

  // The one Part of this service, made on first use as Part(Service&).
  template <class Part>
  Part& part() {
    return static_cast<Part&>(find_part(typeid(Part), [this] { return std::make_unique<Part>(*this); }));
  }

  std::string metrics();
  // From this call on, `stopping` is stopped. Requests are still handled.
  void begin_stopping();
  std::stop_token stopping() const;
  void stop();

 private:
  ServicePart& find_part(std::type_index type, const std::function<std::unique_ptr<ServicePart>()>& make);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tiletune
