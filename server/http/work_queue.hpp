#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "server/http/connection.hpp"

namespace tiletune {

// Serves the connections whose requests take a while, in their order of arrival. It runs about one on each
// core, since more would only slow the quick requests down. Those that block or run long do not count.
class WorkQueue {
 public:
  using Work = std::function<void(const std::shared_ptr<Connection>&)>;

  WorkQueue(size_t cores, Work work);
  // Finishes what is queued.
  ~WorkQueue();

  void add(std::shared_ptr<Connection> connection);
  bool is_idle() const;

  // Call it every few milliseconds, from one thread. It starts threads as needed, and notices the clients
  // that have gone. Returns whether it has run out of threads.
  bool tend();

 private:
  struct Job {
    std::shared_ptr<Connection> connection;
    Connection::Clock::time_point start;
  };

  void run();

  const size_t cores_;
  const Work work_;
  std::vector<std::thread> threads_;

  mutable std::mutex mutex_;  // Guards all members below.
  std::condition_variable changed_;
  std::deque<std::shared_ptr<Connection>> waiting_;
  std::list<Job> running_;
  size_t most_running_;
  bool has_finished_any_ = false;  // Since `tend` was last called.
  bool is_stopping_ = false;
};

}  // namespace tiletune
