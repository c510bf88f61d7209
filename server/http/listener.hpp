#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "server/http/connection.hpp"
#include "server/http/work_queue.hpp"

namespace tiletune {

// Accepts connections, and gives one a thread only once a request's headers are complete. Idle clients and
// slow headers therefore cost no thread, unlike in cpp-httplib's own loop.
//
// A few front threads see every request first, and never block. They answer the quick ones, and put the rest
// in a queue. So an exact query does not wait for predictions, however many there are.
class Listener {
 public:
  enum class Served {
    and_open,
    and_last,
    not_quickly,  // Only if the connection may not block. The request is then served again.
  };
  // Serves one request, or refuses headers that are too long.
  using Serve = std::function<Served(Connection&, Connection::Head)>;

  Listener(int listening_socket, Serve serve);
  // Stops listening, and finishes the requests under way.
  ~Listener();

  // Runs until `stop_descriptor` is readable.
  void run(int stop_descriptor);

  size_t open_connections() const;

 private:
  enum class Next { listen, queue, close };

  void accept_clients();
  void cut_idlest();
  void tend();
  void run_front();
  void take_turn(const std::shared_ptr<Connection>& connection, bool may_block);
  Next serve_ready(Connection& connection);

  int listening_socket_;
  Serve serve_;
  int epoll_;
  int stop_front_;
  size_t most_connections_;
  mutable std::mutex mutex_;
  std::map<int, std::shared_ptr<Connection>> connections_;
  std::stop_source stopping_;
  std::stop_source giving_up_;  // On the requests that are still under way.
  std::vector<std::thread> front_threads_;
  std::optional<WorkQueue> queue_;
};

}  // namespace tiletune
