#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

namespace tiletune {

// One client's socket, with buffers and limits. Only `is_overdue`, `is_slow_client`, `notice_hangup` and
// `cut` may be called by a thread that is not serving it.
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

  // While it may not, reads take only what has been gathered, and writes only fill the buffer.
  void set_may_block(bool may_block) { may_block_ = may_block; }
  bool may_block() const { return may_block_; }

  // These block, with a timeout. A read also fails if too many bytes have arrived since the last
  // `note_progress`. That bounds the chunk headers and trailers that the parser would keep in memory.
  ssize_t read(char* data, size_t size);
  bool write(std::string_view data);
  // Returns false if the connection has failed. If it may not block, some output may be left.
  bool flush();
  bool has_output() const { return !output_.empty(); }
  void note_progress() { unaccounted_bytes_ = 0; }
  int64_t bytes_read() const { return bytes_read_; }

  void begin_request();
  // Puts the request back, and drops its reply. It must have been served without blocking.
  void rewind_request();
  // The request's whole reply is written, though perhaps not yet sent.
  void end_reply(bool is_last) { reply_is_last_ = is_last; }
  bool has_reply() const { return reply_is_last_.has_value(); }
  // Returns whether the connection may take another.
  bool end_request();

  // Closing with unread input resets the connection and loses the reply, so this briefly discards input
  // first.
  void start_closing();
  bool is_closing() const { return is_closing_; }
  bool discard_input();

  bool is_overdue(Clock::time_point now) const { return now > deadline_.load(); }
  Clock::time_point deadline() const { return deadline_; }
  // Whether a thread is blocked on this connection's very slow client.
  bool is_slow_client(Clock::time_point now) const;
  // Stops `abandoned` if the client has closed its side.
  void notice_hangup();
  std::stop_token abandoned() const { return abandoned_.get_token(); }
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
  bool may_block_ = true;
  std::optional<bool> reply_is_last_;
  bool is_closing_ = false;
  std::stop_source abandoned_;
  std::atomic<Clock::time_point> deadline_;
  std::atomic<Clock::time_point> request_start_;
  std::atomic<int64_t> bytes_moved_ = 0;
  std::atomic<bool> is_waiting_ = false;
};

}  // namespace tiletune
