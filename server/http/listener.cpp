#include "server/http/listener.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "base/interruption.hpp"
#include "db/store/lock_wait.hpp"
#include "server/service/limits.hpp"
#include "server/service/log.hpp"

namespace tiletune {
namespace {

using Clock = Connection::Clock;

constexpr std::chrono::milliseconds kTendingInterval{20};

int checked(int descriptor) {
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "cannot set up the listener");
  return descriptor;
}

// Uses at most half of the file descriptor limit. The rest is for the database and the runners.
size_t affordable_connections() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 2 * limits::kConnections));
  setrlimit(RLIMIT_NOFILE, &files);
  getrlimit(RLIMIT_NOFILE, &files);
  return std::min<rlim_t>(limits::kConnections, files.rlim_cur / 2);
}

void watch(int epoll, int operation, int descriptor, uint32_t events) {
  epoll_event event{.events = events, .data = {.fd = descriptor}};
  epoll_ctl(epoll, operation, descriptor, &event);
}

}  // namespace

Listener::Listener(int listening_socket, Serve serve)
    : listening_socket_(listening_socket),
      serve_(std::move(serve)),
      epoll_(checked(epoll_create1(EPOLL_CLOEXEC))),
      stop_front_(checked(eventfd(0, EFD_CLOEXEC))),
      most_connections_(affordable_connections()) {
  fcntl(listening_socket_, F_SETFL, O_NONBLOCK);
  fcntl(listening_socket_, F_SETFD, FD_CLOEXEC);
  listen(listening_socket_, SOMAXCONN);
  watch(epoll_, EPOLL_CTL_ADD, stop_front_, EPOLLIN);
}

Listener::~Listener() {
  shutdown(listening_socket_, SHUT_RDWR);
  stopping_.request_stop();
  eventfd_write(stop_front_, 1);
  for (std::thread& thread : front_threads_) thread.join();
  const auto last_chance = Clock::now() + limits::kSilentTime;
  while (queue_ && !queue_->is_idle()) {
    std::this_thread::sleep_for(kTendingInterval);
    tend();
    if (Clock::now() < last_chance) continue;
    giving_up_.request_stop();
    const std::lock_guard lock(mutex_);
    for (const auto& [socket, connection] : connections_) connection->cut();
  }
  queue_.reset();
  close(stop_front_);
  close(epoll_);
}

size_t Listener::open_connections() const {
  const std::lock_guard lock(mutex_);
  return connections_.size();
}

void Listener::run(int stop_descriptor) {
  const size_t cores = std::clamp(std::thread::hardware_concurrency(), 2U, 16U);
  queue_.emplace(cores,
                 [this](const std::shared_ptr<Connection>& connection) { take_turn(connection, true); });
  while (front_threads_.size() < cores) front_threads_.emplace_back([this] { run_front(); });
  std::array<pollfd, 2> wanted{
      {{.fd = listening_socket_, .events = POLLIN}, {.fd = stop_descriptor, .events = POLLIN}}};
  auto next_tending = Clock::now();
  while (wanted[1].revents == 0) {
    poll(wanted.data(), wanted.size(),
         open_connections() == 0 ? -1 : static_cast<int>(kTendingInterval.count()));
    if (wanted[0].revents != 0) accept_clients();
    if (Clock::now() < next_tending) continue;
    tend();
    next_tending = Clock::now() + kTendingInterval;
  }
}

void Listener::accept_clients() {
  constexpr int kClientsPerTurn = 64;
  for (int turn = 0; turn < kClientsPerTurn; ++turn) {
    const int socket = accept4(listening_socket_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0 && errno == EAGAIN) return;
    if (socket < 0 || open_connections() >= most_connections_) cut_idlest();
    if (socket < 0) return std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const int yes = 1;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes));
    const std::lock_guard lock(mutex_);
    connections_[socket] = std::make_shared<Connection>(socket);
    watch(epoll_, EPOLL_CTL_ADD, socket, EPOLLIN | EPOLLONESHOT);
  }
}

// A cut connection becomes readable, and the thread that takes it closes it.
void Listener::cut_idlest() {
  const std::lock_guard lock(mutex_);
  const auto idlest =
      std::ranges::min_element(connections_, {}, [](const auto& entry) { return entry.second->deadline(); });
  if (idlest != connections_.end()) idlest->second->cut();
}

void Listener::tend() {
  const bool is_out_of_threads = queue_->tend();
  const auto now = Clock::now();
  const std::lock_guard lock(mutex_);
  for (const auto& [socket, connection] : connections_) {
    if (connection->is_overdue(now) || (is_out_of_threads && connection->is_slow_client(now)))
      connection->cut();
  }
}

void Listener::run_front() {
  while (true) {
    epoll_event event{};
    if (epoll_wait(epoll_, &event, 1, -1) != 1) continue;
    if (event.data.fd == stop_front_) return;
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Connection> connection = connections_.at(event.data.fd);
    lock.unlock();
    take_turn(connection, false);
  }
}

void Listener::take_turn(const std::shared_ptr<Connection>& connection, bool may_block) {
  Next next = Next::close;
  try {
    const sql::PatientUntil patience(stopping_.get_token());
    const Interruptible until_given_up(giving_up_.get_token());
    connection->set_may_block(may_block);
    next = serve_ready(*connection);
  } catch (const std::exception& error) {
    log(LogLevel::error, "a connection failed", {{"cause", error.what()}});
  }
  if (next == Next::queue) return queue_->add(connection);
  // The lock also orders this thread's use of the connection before the next one's.
  const std::lock_guard lock(mutex_);
  watch(epoll_, next == Next::listen ? EPOLL_CTL_MOD : EPOLL_CTL_DEL, connection->socket(),
        EPOLLIN | EPOLLONESHOT);
  if (next == Next::close) connections_.erase(connection->socket());
}

Listener::Next Listener::serve_ready(Connection& connection) {
  if (!connection.is_closing() && !connection.has_reply()) {
    const Connection::Head head = connection.gather_head();
    if (head == Connection::Head::incomplete) return Next::listen;
    if (head == Connection::Head::closed) return Next::close;
    connection.begin_request();
    const Served served = serve_(connection, head);
    if (served == Served::not_quickly) {
      connection.rewind_request();
      return Next::queue;
    }
    connection.end_reply(served == Served::and_last);
  }
  if (connection.has_reply()) {
    if (!connection.flush()) return Next::close;
    if (connection.has_output()) return Next::queue;
    if (!connection.end_request() || stopping_.stop_requested()) connection.start_closing();
  }
  if (connection.is_closing()) return connection.discard_input() ? Next::listen : Next::close;
  // A client that sends requests without waiting for the replies gets one turn for each.
  return connection.has_input() ? Next::queue : Next::listen;
}

}  // namespace tiletune
