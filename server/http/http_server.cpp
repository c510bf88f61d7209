// cpp-httplib parses requests and writes replies. Sockets, threads and limits are ours, as the library's own
// differ between its versions: see Listener and Connection.

#include "server/http/http_server.hpp"

#include <fmt/format.h>
#include <httplib.h>

#include "base/text.hpp"
#include "kernels/space/perfconfig.hpp"
#include "server/http/body_receiver.hpp"
#include "server/http/listener.hpp"
#include "server/http/request_metrics.hpp"
#include "server/http/slots.hpp"
#include "server/service/limits.hpp"
#include "server/service/log.hpp"

namespace tiletune {
namespace {

// Which of these override something depends on the library's version.
// NOLINTBEGIN(modernize-use-override)
class ConnectionStream final : public httplib::Stream {
 public:
  explicit ConnectionStream(Connection& connection) : connection_(connection) {}
  bool is_readable() const { return true; }
  bool is_writable() const { return true; }
  bool wait_readable() const { return true; }
  bool wait_writable() const { return true; }
  time_t duration() const { return 0; }
  ssize_t read(char* data, size_t size) { return connection_.read(data, size); }
  ssize_t write(const char* data, size_t size) {
    return connection_.write({data, size}) ? static_cast<ssize_t>(size) : -1;
  }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const {}
  socket_t socket() const { return connection_.socket(); }

 private:
  Connection& connection_;
};
// NOLINTEND(modernize-use-override)

// One request's state, shared by cpp-httplib's callbacks, which all run on one thread.
struct Exchange {
  Connection& connection;
  Request request;
  const Route* route = nullptr;
  bool is_parsed = false;
  bool has_unread_body = false;
  bool is_put_off = false;
  int status = 0;
  std::string detail;
};

thread_local Exchange* current = nullptr;

Params read_params(const httplib::Request& from) {
  Params params;
  for (const auto& [name, value] : from.params) {
    if (!params.emplace(name, value).second)
      throw ServiceError(400, fmt::format("{} is given twice", excerpt(name)));
  }
  return params;
}

void send(Response response, httplib::Response& to) {
  to.status = response.status;
  if (response.status >= 400) current->detail = trimmed(response.body);
  if (response.status == 401) to.set_header("WWW-Authenticate", "Bearer");
  if (response.status == 429 || response.status == 503) to.set_header("Retry-After", "1");
  if (response.content_type.starts_with("text/html")) {
    to.set_header("Content-Security-Policy",
                  "default-src 'self'; frame-ancestors 'none'; form-action 'self'");
  }
  to.set_header("X-Content-Type-Options", "nosniff");
  if (!response.stream) {
    to.set_header("Content-Type", response.content_type);
    to.body = std::move(response.body);
    return;
  }
  to.set_chunked_content_provider(
      response.content_type, [stream = std::move(response.stream)](size_t, httplib::DataSink& sink) {
        try {
          stream([&](std::string_view data) {
            if (!data.empty() && !sink.write(data.data(), data.size()))
              throw std::runtime_error("the client has gone");
          });
          sink.done();
          return true;
        } catch (const std::exception& error) {
          // The missing last chunk tells the client that the reply is not whole.
          log(LogLevel::warning, "a reply was cut short", {{"cause", error.what()}});
          current->connection.cut();
          return false;
        }
      });
}

}  // namespace

class HttpServer::Protocol final : httplib::Server {
 public:
  Protocol(Service& service, const ListenAddress& address, AccessPolicy policy)
      : service_(service), policy_(std::move(policy)), metrics_(service.part<RequestMetrics>()) {
    set_pre_routing_handler(
        [this](const httplib::Request& from, httplib::Response& to) { return on_head(from, to); });
    Post(".*", [this](const httplib::Request&, httplib::Response& to, const httplib::ContentReader& reader) {
      send(receive_and_handle(reader), to);
    });
    set_post_routing_handler(on_reply);
    set_payload_max_length(limits::kFileBodyBytes + 1);
    set_keep_alive_timeout(limits::kIdleTime.count());
    set_keep_alive_max_count(std::numeric_limits<int>::max());
    set_error_handler(HandlerWithResponse([](const httplib::Request&, httplib::Response& to) {
      if (!to.body.empty()) return HandlerResponse::Unhandled;
      send(problem_response(to.status, to.status == 414 ? "the URL is longer than 8 KiB"
                                                        : "this is not a well-formed HTTP/1.1 request"),
           to);
      return HandlerResponse::Handled;
    }));
    bind(address);
  }
  ~Protocol() override { close(svr_sock_.exchange(INVALID_SOCKET)); }

  int port() const { return port_; }

  void run(int stop_descriptor) {
    Listener listener(
        svr_sock_, [this](Connection& connection, Connection::Head head) { return serve(connection, head); });
    listener.run(stop_descriptor);
    service_.begin_stopping();
  }

 private:
  void bind(const ListenAddress& address) {
    // The library's default would let a second daemon share the port.
    set_socket_options([](socket_t socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
      fcntl(socket, F_SETFD, FD_CLOEXEC);
    });
    errno = 0;
    port_ = address.port == 0 ? bind_to_any_port(address.host)
                              : (bind_to_port(address.host, address.port) ? address.port : -1);
    if (port_ >= 0) return;
    throw std::runtime_error(
        fmt::format("cannot listen on {}:{}: {}; choose another --listen", address.host, address.port,
                    errno != 0 ? std::generic_category().message(errno) : "the name is unknown"));
  }

  template <class Self>
  static bool process(Self& self, ConnectionStream& stream, bool& closed,
                      const std::function<void(httplib::Request&)>& prepare) {
    if constexpr (requires { self.process_request(stream, false, closed, prepare); }) {
      return self.process_request(stream, false, closed, prepare);
    } else {
      return self.process_request(stream, "", 0, "", 0, false, closed, prepare);
    }
  }

  Listener::Served serve(Connection& connection, Connection::Head head) {
    const auto start = Connection::Clock::now();
    Exchange exchange{connection};
    current = &exchange;
    bool goes_on = false;
    if (head == Connection::Head::too_long) {
      const Response refusal = problem_response(
          431, fmt::format("the headers are longer than {} KiB", limits::kHeaderBytes >> 10));
      connection.write(
          fmt::format("HTTP/1.1 431 Request Header Fields Too Large\r\nConnection: close\r\n"
                      "Content-Type: {}\r\nContent-Length: {}\r\n\r\n{}",
                      refusal.content_type, refusal.body.size(), refusal.body));
      exchange.status = refusal.status;
    } else {
      ConnectionStream stream(connection);
      bool closed = false;
      goes_on = process(*this, stream, closed, prepare) && !closed && exchange.is_parsed &&
                !exchange.has_unread_body;
    }
    current = nullptr;
    if (exchange.is_put_off) return Listener::Served::not_quickly;
    record(exchange, Connection::Clock::now() - start);
    return goes_on ? Listener::Served::and_open : Listener::Served::and_last;
  }

  // Replies are small or streamed, so ranges and compression would only cost time.
  static void prepare(httplib::Request& request) {
    request.ranges.clear();
    request.headers.erase("Accept-Encoding");
    current->is_parsed = true;
    current->has_unread_body =
        request.has_header("Transfer-Encoding") ||
        (request.has_header("Content-Length") && request.get_header_value("Content-Length") != "0");
  }

  static void on_reply(const httplib::Request& /*from*/, httplib::Response& to) {
    current->status = to.status;
    if (current->is_parsed && !current->has_unread_body) return;
    to.headers.erase("Keep-Alive");
    to.headers.erase("Connection");
    to.set_header("Connection", "close");
  }

  void admit(const httplib::Request& from) const {
    constexpr size_t kLongestPath = 256;
    const Credentials given{from.get_header_value("Host"), from.get_header_value("Origin"),
                            from.get_header_value("Sec-Fetch-Site"), from.get_header_value("Authorization")};
    current->request = {.method = from.method == "HEAD" ? "GET" : from.method,
                        .path = from.path.substr(0, kLongestPath),
                        .schema = from.get_header_value(kSchemaHeader),
                        .abandoned = current->connection.abandoned()};
    policy_.check_origin(given, from.path);
    if (from.path.size() > kLongestPath) throw ServiceError(404, "there is no route with so long a path");
    current->request.params = read_params(from);
    current->route = &find_route(current->request);
    policy_.check_route(given, *current->route);
    if (current->route->body == Body::refused && current->has_unread_body)
      throw ServiceError(400, "this route takes its parameters in the URL, and no body");
    if (from.is_multipart_form_data())
      throw ServiceError(415, "send the body itself, not a form (curl --data-binary @FILE)");
    if (from.has_header("Content-Length")) {
      const int64_t length = to_integer(from.get_header_value("Content-Length")).value_or(-1);
      if (length < 0) throw ServiceError(400, "Content-Length is not a size");
      BodyReceiver::check_size(current->route->body, length);
    }
  }

  HandlerResponse on_head(const httplib::Request& from, httplib::Response& to) {
    try {
      admit(from);
      if (!current->connection.may_block()) return answer_if_quick(to);
      if (from.method == "POST" && current->has_unread_body) return HandlerResponse::Unhandled;
      send(from.method == "POST" ? receive_and_handle(std::nullopt) : handle(), to);
    } catch (const ServiceError& error) {
      send(problem_response(error.status(), error.what()), to);
    }
    return HandlerResponse::Handled;
  }

  HandlerResponse answer_if_quick(httplib::Response& to) {
    std::optional<Response> response = service_.handle_if_quick(*current->route, current->request);
    current->is_put_off = !response;
    send(response ? std::move(*response) : Response(), to);
    return HandlerResponse::Handled;
  }

  Response receive_and_handle(const std::optional<httplib::ContentReader>& reader) {
    try {
      std::optional<Slot> large_body;
      BodyReceiver body(current->request, current->route->body, service_.options().database);
      const auto receive = [&](const char* data, size_t size) {
        if (size > 0) current->connection.note_progress();
        body.add({data, size}, current->connection.bytes_read());
        if (!large_body && current->request.body.size() > limits::kLargeBodyBytes)
          large_body.emplace(large_bodies_, "large requests");
        return true;
      };
      if (reader && !(*reader)(receive))
        throw ServiceError(400, "the body is cut short, too slow, or not in its stated encoding");
      body.finish();
      current->has_unread_body = false;
      return handle();
    } catch (const ServiceError& error) {
      return problem_response(error.status(), error.what());
    }
  }

  Response handle() {
    std::optional<Slot> write;
    if (current->route->effect == Effect::writes) write.emplace(writes_, "writes");
    return service_.handle(*current->route, current->request);
  }

  void record(const Exchange& exchange, Connection::Clock::duration taken) {
    if (exchange.status == 0) return;
    metrics_.count(exchange.route, exchange.status, std::chrono::duration<double>(taken).count());
    const bool is_query = exchange.route != nullptr && exchange.route->effect == Effect::reads;
    LogLevel level =
        is_query && (exchange.status < 400 || exchange.status == 404) ? LogLevel::debug : LogLevel::info;
    if (exchange.status >= 500)
      level = exchange.request.abandoned.stop_requested() ? LogLevel::info : LogLevel::error;
    if (!is_logged(level)) return;
    log(level, "request",
        {{"method", exchange.request.method},
         {"path", exchange.request.path},
         {"status", exchange.status},
         {"microseconds", std::chrono::duration_cast<std::chrono::microseconds>(taken).count()},
         {"error", exchange.detail}});
  }

  Service& service_;
  AccessPolicy policy_;
  RequestMetrics& metrics_;
  Slots large_bodies_{limits::kLargeBodiesAtOnce};
  Slots writes_{limits::kWritesAtOnce};
  int port_ = -1;
};

HttpServer::HttpServer(Service& service, const ListenAddress& address, AccessPolicy policy)
    : protocol_(std::make_unique<Protocol>(service, address, std::move(policy))) {}
HttpServer::~HttpServer() = default;
int HttpServer::port() const { return protocol_->port(); }
void HttpServer::run(int stop_descriptor) { protocol_->run(stop_descriptor); }

}  // namespace tiletune
