#include "server/service/service.hpp"

#include <atomic>
#include <mutex>
#include <ranges>

#include "base/interruption.hpp"
#include "server/service/store_pool.hpp"

namespace tiletune {
namespace {

// Checks the request, calls `handler`, and turns a failure into a reply.
template <class Handler>
auto checked_reply(const ServiceOptions& options, const Route& route, const Request& request, Handler handler)
    -> decltype(handler()) {
  try {
    if (route.effect == Effect::writes && options.read_only)
      throw ServiceError(403, "this daemon is read-only");
    if (route.path.starts_with("/v1/")) {
      for (const auto& [name, value] : request.params) check_parameter_name(name, route.parameters);
    }
    return handler();
  } catch (const InputError& error) {
    return problem_response(400, error.what());
  } catch (const ServiceError& error) {
    return problem_response(error.status(), error.what());
  } catch (const sql::LostDatabase& error) {
    return problem_response(options.daemon ? 503 : 500, error.what());  // Only a daemon recovers.
  } catch (const Interrupted&) {
    return problem_response(503, request.abandoned.stop_requested()
                                     ? "the client closed its connection before the reply"
                                     : "the daemon is stopping");
  } catch (const std::exception& error) {
    return problem_response(500, error.what());
  }
}

}  // namespace

struct Service::State {
  explicit State(ServiceOptions given) : options(std::move(given)), pool(options) {}

  std::vector<ServicePart*> current_parts() {
    const std::lock_guard lock(parts_mutex);
    std::vector<ServicePart*> current;
    current.reserve(parts.size());
    for (const auto& [type, part] : parts) current.push_back(part.get());
    return current;
  }

  std::shared_ptr<std::mutex> making_lock(std::type_index type) {
    const std::lock_guard lock(parts_mutex);
    auto& entry = making[type];
    if (!entry) entry = std::make_shared<std::mutex>();
    return entry;
  }

  ServicePart* existing(std::type_index wanted) {
    const std::lock_guard lock(parts_mutex);
    for (const auto& [type, part] : parts) {
      if (type == wanted) return part.get();
    }
    return nullptr;
  }

  ServiceOptions options;
  StorePool pool;
  std::mutex parts_mutex;
  std::map<std::type_index, std::shared_ptr<std::mutex>> making;
  std::vector<std::pair<std::type_index, std::unique_ptr<ServicePart>>> parts;
  std::stop_source stopping;
  std::atomic<bool> is_stopped = false;
};

Service::Service(ServiceOptions options) : state_(std::make_unique<State>(std::move(options))) {}

Service::~Service() {
  stop();
  while (!state_->parts.empty()) {
    const std::unique_ptr<ServicePart> last = std::move(state_->parts.back().second);
    state_->parts.pop_back();
  }
}

Response Service::handle(Request request) {
  try {
    const Route& route = find_route(request);
    return handle(route, request);
  } catch (const ServiceError& error) {
    return problem_response(error.status(), error.what());
  }
}

Response Service::handle(const Route& route, const Request& request) {
  return checked_reply(options(), route, request, [&] {
    Response response = route.handler(*this, request);
    if (response.stream) {
      // What was read from a file while it was overwritten must not pass for a whole reply.
      response.stream = [this, stream = std::move(response.stream)](const Sink& sink) {
        const StoreLease store = store_if_any();
        stream(sink);
        if (store) store->connection().check_file();
      };
    }
    return response;
  });
}

std::optional<Response> Service::handle_if_quick(const Route& route, const Request& request) {
  if (route.quick_handler == nullptr) return std::nullopt;
  return checked_reply(options(), route, request, [&] { return route.quick_handler(*this, request); });
}

const ServiceOptions& Service::options() const { return state_->options; }
StoreLease Service::store() { return state_->pool.take(); }
StoreLease Service::store_if_any() { return state_->pool.has_database() ? store() : nullptr; }
const Selector& Service::selector() const { return state_->pool.selector(); }
uint64_t Service::reopenings() const { return state_->pool.reopenings(); }

// Constructing a part may be slow and may request other parts, so each type has its own lock.
ServicePart& Service::find_part(std::type_index type,
                                const std::function<std::unique_ptr<ServicePart>()>& make) {
  if (ServicePart* part = state_->existing(type)) return *part;
  const auto making = state_->making_lock(type);
  const std::lock_guard making_guard(*making);
  if (ServicePart* part = state_->existing(type)) return *part;
  std::unique_ptr<ServicePart> part = make();
  const std::lock_guard lock(state_->parts_mutex);
  return *state_->parts.emplace_back(type, std::move(part)).second;
}

std::string Service::metrics() {
  std::string text;
  for (ServicePart* part : state_->current_parts()) part->write_metrics(text);
  return text;
}

void Service::begin_stopping() { state_->stopping.request_stop(); }
std::stop_token Service::stopping() const { return state_->stopping.get_token(); }

void Service::stop() {
  begin_stopping();
  if (state_->is_stopped.exchange(true)) return;
  const std::vector<ServicePart*> parts = state_->current_parts();
  for (ServicePart* part : std::views::reverse(parts)) part->stop();
}

}  // namespace tiletune
