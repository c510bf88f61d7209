#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace tiletune {

// One client's socket, with buffers and limits. Only `is_overdue`, `is_slow_client` and `cut` may be called
// by a thread that is not serving it.
class Connection {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Connection(int socket);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  int socket() const { return socket_; }

  // Reads whatever has arrived of the request's headers, without blocking.
  enum class Head { incomplete, complete, too_long, closed };
  Head gather_head();
  bool has_input() const { return read_from_ < input_.size(); }

  // These block, with a timeout. A read also fails if too many bytes have arrived since the last
  // `note_progress`. That bounds the chunk headers and trailers that the parser would keep in memory.
  ssize_t read(char* data, size_t size);
  bool write(std::string_view data);
  bool flush();
  void note_progress() { unaccounted_bytes_ = 0; }
  int64_t bytes_read() const { return bytes_read_; }

  void begin_request();
  void end_request();

  // Closing with unread input resets the connection and loses the reply, so this briefly discards input
  // first.
  void start_closing();
  bool is_closing() const { return is_closing_; }
  bool discard_input();

  bool is_overdue(Clock::time_point now) const { return now > deadline_.load(); }
  Clock::time_point deadline() const { return deadline_; }
  // Whether a thread is blocked on this connection's very slow client.
  bool is_slow_client(Clock::time_point now) const;
  // Makes every read and write fail from now on.
  void cut();

 private:
  ssize_t receive();
  bool wait_for(short events);

  int socket_;
  std::string input_;
  size_t read_from_ = 0;
  std::string output_;
  int64_t bytes_read_ = 0;
  size_t unaccounted_bytes_ = 0;
  bool is_closing_ = false;
  std::atomic<Clock::time_point> deadline_;
  std::atomic<Clock::time_point> request_start_;
  std::atomic<int64_t> bytes_moved_ = 0;
  std::atomic<bool> is_waiting_ = false;
};

}  // namespace tiletune
