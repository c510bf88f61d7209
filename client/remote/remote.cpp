#include "client/remote/remote.hpp"

#include <fmt/format.h>
#include <httplib.h>
#include <sys/socket.h>

#include <csignal>
#include <fstream>
#include <future>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

#include "base/descriptor.hpp"
#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "server/service/limits.hpp"

namespace tiletune {
namespace {

std::string percent_encoded(std::string_view text, std::string_view also_plain) {
  std::string encoded;
  for (const char letter : text) {
    const bool is_plain = is_digit(letter) || (lower_case(letter) >= 'a' && lower_case(letter) <= 'z') ||
                          also_plain.find(letter) != std::string_view::npos;
    encoded += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return encoded;
}

// cpp-httplib writes without MSG_NOSIGNAL, so a daemon that hangs up would kill the caller with SIGPIPE.
class SigpipeGuard {
 public:
  SigpipeGuard() {
    sigemptyset(&sigpipe_);
    sigaddset(&sigpipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe_, &earlier_);
  }
  SigpipeGuard(const SigpipeGuard&) = delete;
  SigpipeGuard& operator=(const SigpipeGuard&) = delete;
  ~SigpipeGuard() {
    const timespec no_wait{};
    if (sigismember(&earlier_, SIGPIPE) == 0) sigtimedwait(&sigpipe_, nullptr, &no_wait);
    pthread_sigmask(SIG_SETMASK, &earlier_, nullptr);
  }

 private:
  sigset_t sigpipe_{};
  sigset_t earlier_{};
};

struct Address {
  std::string origin;
  std::string prefix;  // The URL's path, when the daemon is behind a proxy.
};

Address parse_url(const std::string& url) {
  const std::string whole = url.find("://") == std::string::npos ? "http://" + url : url;
  const size_t host_start = whole.find("://") + 3;
  const size_t path_start = std::min(whole.find('/', host_start), whole.size());
  const std::string_view authority = std::string_view(whole).substr(host_start, path_start - host_start);
  const size_t colon = authority.find(':', authority.starts_with('[') ? authority.find(']') : 0);
  const int64_t port =
      colon == std::string_view::npos ? 80 : to_integer(authority.substr(colon + 1)).value_or(0);
  if ((!whole.starts_with("http://") && !whole.starts_with("https://")) || authority.empty() || colon == 0 ||
      port < 1 || port > std::numeric_limits<uint16_t>::max() ||
      whole.find_first_of(" @?#") != std::string::npos) {
    throw InputError(fmt::format("{} is not a daemon's URL, such as http://127.0.0.1:7433", excerpt(url)));
  }
  Address address{whole.substr(0, path_start), whole.substr(path_start)};
  while (address.prefix.ends_with('/')) address.prefix.pop_back();
  return address;
}

std::string target_of(const Address& address, const Request& request) {
  std::string target = address.prefix + percent_encoded(request.path, "-_./");
  char separator = '?';
  for (const auto& [name, value] : request.params) {
    target += fmt::format("{}{}={}", std::exchange(separator, '&'), name, percent_encoded(value, "-_."));
  }
  return target;
}

httplib::Result post_file(httplib::Client& client, const std::string& target,
                          const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError(fmt::format("cannot read {}", path.string()));
  std::error_code no_size;
  if (std::cmp_greater(std::filesystem::file_size(path, no_size), limits::kFileBodyBytes) && !no_size) {
    throw InputError(fmt::format("{}: a daemon takes up to {} MiB; compress it, or import it there with --db",
                                 path.string(), limits::kFileBodyBytes >> 20));
  }
  std::vector<char> buffer(size_t{1} << 16);
  const auto provide = [&](size_t /*offset*/, httplib::DataSink& sink) {
    const auto count = file.read(buffer.data(), std::ssize(buffer)).gcount();
    if (file.bad() || (count > 0 && !sink.write(buffer.data(), count))) return false;
    if (file.eof()) sink.done();
    return true;
  };
  return client.Post(target, httplib::ContentProviderWithoutLength(provide), "application/octet-stream");
}

httplib::Result exchange(httplib::Client& client, const std::string& target, const Request& request,
                         const Sink& sink, Response& response) {
  if (!request.body_file.empty()) {
    httplib::Result result = post_file(client, target, request.body_file);
    // The daemon hangs up on a long upload that it refuses. Retry with an empty body to read the reason.
    if (!result) {
      httplib::Result refusal = client.Post(target);
      if (refusal && (refusal->status == 401 || refusal->status == 403)) result = std::move(refusal);
    }
    if (result) response.body = result->body;
    return result;
  }
  httplib::Request outgoing;
  outgoing.method = request.method;
  outgoing.path = target;
  outgoing.body = request.body;
  if (!request.body.empty()) outgoing.set_header("Content-Type", "application/json");
  if (!request.schema.empty()) outgoing.set_header(kSchemaHeader, request.schema);
  outgoing.response_handler = [&](const httplib::Response& head) {
    response.status = head.status;
    return true;
  };
  outgoing.content_receiver = [&](const char* data, size_t size, uint64_t /*offset*/, uint64_t /*total*/) {
    sink&& response.status < 300 ? sink({data, size}) : void(response.body.append(data, size));
    return true;
  };
  return client.send(outgoing);
}

ServiceError no_reply(const std::string& url, std::string_view cause) {
  return {503,
          fmt::format("no reply from the daemon at {} ({}); is `tiletune serve` running there?", url, cause)};
}

// `timeout` is for each single read and write.
Response send_request(const std::string& url, const Request& request, const Sink& sink,
                      std::chrono::seconds timeout, const std::function<void(httplib::Client&)>& prepare) {
  constexpr std::chrono::seconds kLongestConnect{10};
  const Address address = parse_url(url);
  const SigpipeGuard guard;
  httplib::Client client(address.origin);
  client.set_connection_timeout(kLongestConnect);
  client.set_read_timeout(timeout);
  client.set_write_timeout(timeout);
  client.set_tcp_nodelay(true);
  prepare(client);

  Response response;
  const httplib::Result result = exchange(client, target_of(address, request), request, sink, response);
  if (!result) throw no_reply(url, httplib::to_string(result.error()));
  response.status = result->status;
  response.content_type = result->get_header_value("Content-Type");
  return response;
}

// Ends another thread's exchange, at whatever step it is. httplib's own `stop` waits for the connection.
class HangUp {
 public:
  void watch(int socket) {
    const std::lock_guard lock(mutex_);
    socket_ =
        Descriptor(fcntl(socket, F_DUPFD_CLOEXEC, 0));  // The other thread may close its own at any time.
    if (is_due_) shutdown(socket, SHUT_RDWR);
  }

  void now() {
    const std::lock_guard lock(mutex_);
    is_due_ = true;
    if (socket_) shutdown(socket_.get(), SHUT_RDWR);
  }

 private:
  std::mutex mutex_;
  Descriptor socket_;
  bool is_due_ = false;
};

Response fetch_short_reply(const std::string& url, const Request& request, const std::string& token_file,
                           HangUp& hang_up) {
  constexpr std::chrono::seconds kLongestSilence{60};
  std::string body;
  const auto receive = [&](std::string_view data) {
    body += data;
    if (body.size() > limits::kJsonBodyBytes) hang_up.now();
  };
  const auto send = [&](const std::string& token) {
    return send_request(url, request, receive, kLongestSilence, [&](httplib::Client& client) {
      client.set_socket_options([&hang_up](int socket) { hang_up.watch(socket); });
      if (!token.empty()) client.set_bearer_token_auth(token);
    });
  };
  Response response = send("");
  // The token also allows writes, so it goes only to a daemon that asks for it.
  if (response.status == 401 && !token_file.empty()) response = send(read_token_file(token_file));
  if (!body.empty()) response.body = std::move(body);
  return response;
}

}  // namespace

Response call_daemon(const std::string& url, const std::string& token, const Request& request,
                     const Sink& sink) {
  HangUp hang_up;
  const std::stop_callback on_abandoned(request.abandoned, [&] { hang_up.now(); });
  return send_request(url, request, sink, std::chrono::hours(1), [&](httplib::Client& client) {
    if (request.abandoned.stop_possible())
      client.set_socket_options([&hang_up](int socket) { hang_up.watch(socket); });
    if (!token.empty()) client.set_bearer_token_auth(token);
  });
}

// Nothing interrupts the resolver, so the exchange runs on a thread that can be left behind.
Response call_daemon_until(std::chrono::steady_clock::time_point deadline, const std::string& url,
                           const Request& request) {
  constexpr std::chrono::milliseconds kTimeToUnwind{50};
  const auto hang_up = std::make_shared<HangUp>();
  const std::string token_file(environment_variable("TILETUNE_TOKEN_FILE"));
  std::packaged_task<Response()> task([=] {
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);  // They are for the program's own threads.
    return fetch_short_reply(url, request, token_file, *hang_up);
  });
  std::future<Response> reply = task.get_future();
  std::thread thread(std::move(task));
  const bool is_in_time = reply.wait_until(deadline - kTimeToUnwind) == std::future_status::ready;
  hang_up->now();
  reply.wait_until(deadline) == std::future_status::ready ? thread.join() : thread.detach();
  if (!is_in_time) throw no_reply(url, "it took too long");
  return reply.get();
}

std::string read_token_file(const std::filesystem::path& path) {
  constexpr size_t kLongestToken = 4096;
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError(fmt::format("cannot read the token file {}", path.string()));
  std::string content(kLongestToken + 1, '\0');
  content.resize(file.read(content.data(), std::ssize(content)).gcount());
  const std::string_view token = trimmed(
      std::string_view(content).substr(content.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  if (token.empty() || content.size() > kLongestToken ||
      !std::ranges::all_of(token, [](char c) { return c >= ' ' && c <= '~'; })) {
    throw InputError(fmt::format(
        "{}: a token file holds one line of ASCII, such as `openssl rand -hex 32` prints", path.string()));
  }
  return std::string(token);
}

}  // namespace tiletune
