#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "server/http/connection.hpp"

namespace tiletune {

// Accepts connections, and gives one a thread only once a request's headers are complete. Idle clients and
// slow headers therefore cost no thread, unlike in cpp-httplib's own loop.
class Listener {
 public:
  // Serves one request, or refuses headers that are too long. Returns whether to keep the connection open.
  using Serve = std::function<bool(Connection&, Connection::Head)>;

  Listener(int listening_socket, Serve serve);
  ~Listener();

  // Runs until `stop_descriptor` is readable, then stops listening and finishes the requests under way.
  void run(int stop_descriptor);

  size_t open_connections() const;

 private:
  void accept_clients();
  void cut_idlest();
  void tend();
  void add_worker();
  void work();
  bool serve_ready(Connection& connection);
  void drain();

  int listening_socket_;
  Serve serve_;
  int epoll_;
  int stop_workers_;
  size_t most_connections_;
  mutable std::mutex mutex_;
  std::map<int, std::shared_ptr<Connection>> connections_;
  std::vector<std::thread> workers_;
  std::atomic<size_t> busy_workers_ = 0;
  std::atomic<uint64_t> turns_ = 0;
  uint64_t turns_at_last_look_ = 0;
  std::atomic<bool> is_stopping_ = false;
};

}  // namespace tiletune
