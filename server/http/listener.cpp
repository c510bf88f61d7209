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

#include "server/service/limits.hpp"
#include "server/service/log.hpp"

namespace tiletune {
namespace {

using Clock = Connection::Clock;

// More than limits::kWritesAtOnce, so that writes that wait for the database leave threads for queries.
constexpr size_t kMostWorkers = 64;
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
      stop_workers_(checked(eventfd(0, EFD_CLOEXEC))),
      most_connections_(affordable_connections()) {
  fcntl(listening_socket_, F_SETFL, O_NONBLOCK);
  fcntl(listening_socket_, F_SETFD, FD_CLOEXEC);
  listen(listening_socket_, SOMAXCONN);
  watch(epoll_, EPOLL_CTL_ADD, stop_workers_, EPOLLIN);
}

Listener::~Listener() {
  drain();
  close(stop_workers_);
  close(epoll_);
}

size_t Listener::open_connections() const {
  const std::lock_guard lock(mutex_);
  return connections_.size();
}

void Listener::run(int stop_descriptor) {
  const size_t first_workers = std::clamp(std::thread::hardware_concurrency(), 2U, 16U);
  while (workers_.size() < first_workers) add_worker();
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
  shutdown(listening_socket_, SHUT_RDWR);
  drain();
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

// A cut connection becomes readable, and the worker that takes it closes it.
void Listener::cut_idlest() {
  const std::lock_guard lock(mutex_);
  const auto idlest =
      std::ranges::min_element(connections_, {}, [](const auto& entry) { return entry.second->deadline(); });
  if (idlest != connections_.end()) idlest->second->cut();
}

void Listener::tend() {
  // Add threads only if all workers are blocked. If they are finishing many requests, they are CPU-bound, and
  // more would not help.
  const uint64_t turns = turns_;
  const bool is_held_up =
      busy_workers_ == workers_.size() && turns - turns_at_last_look_ <= 2 * workers_.size();
  turns_at_last_look_ = turns;
  bool is_out_of_threads = is_held_up && workers_.size() >= kMostWorkers;
  try {
    const size_t wanted = is_held_up ? std::min(kMostWorkers, 2 * workers_.size()) : 0;
    while (workers_.size() < wanted) add_worker();
  } catch (const std::system_error&) {
    is_out_of_threads = true;
  }
  const auto now = Clock::now();
  const std::lock_guard lock(mutex_);
  for (const auto& [socket, connection] : connections_) {
    if (connection->is_overdue(now) || (is_out_of_threads && connection->is_slow_client(now)))
      connection->cut();
  }
}

void Listener::add_worker() {
  workers_.emplace_back([this] { work(); });
}

void Listener::work() {
  while (true) {
    epoll_event event{};
    if (epoll_wait(epoll_, &event, 1, -1) != 1) continue;
    if (event.data.fd == stop_workers_) return;
    ++busy_workers_;
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Connection> connection = connections_.at(event.data.fd);
    lock.unlock();
    const bool stays = serve_ready(*connection);
    // The lock also orders this worker's use of the connection before the next one's.
    lock.lock();
    watch(epoll_, stays ? EPOLL_CTL_MOD : EPOLL_CTL_DEL, connection->socket(), EPOLLIN | EPOLLONESHOT);
    if (!stays) connections_.erase(connection->socket());
    lock.unlock();
    ++turns_;
    --busy_workers_;
  }
}

bool Listener::serve_ready(Connection& connection) {
  try {
    while (!connection.is_closing()) {
      const Connection::Head head = connection.gather_head();
      if (head == Connection::Head::incomplete || head == Connection::Head::closed)
        return head == Connection::Head::incomplete;
      connection.begin_request();
      const bool goes_on = serve_(connection, head);
      if (!connection.flush()) return false;
      connection.end_request();
      if (!goes_on || is_stopping_) connection.start_closing();
      if (!connection.has_input()) return true;
    }
    return connection.discard_input();
  } catch (const std::exception& error) {
    log(LogLevel::error, "a connection failed", {{"cause", error.what()}});
    return false;
  }
}

void Listener::drain() {
  is_stopping_ = true;
  eventfd_write(stop_workers_, 1);
  const auto last_chance = Clock::now() + limits::kSilentTime;
  while (busy_workers_ > 0) {
    std::this_thread::sleep_for(kTendingInterval);
    if (Clock::now() < last_chance) continue;
    const std::lock_guard lock(mutex_);
    for (const auto& [socket, connection] : connections_) connection->cut();
  }
  for (std::thread& worker : workers_) worker.join();
  workers_.clear();
  const std::lock_guard lock(mutex_);
  connections_.clear();
}

}  // namespace tiletune
